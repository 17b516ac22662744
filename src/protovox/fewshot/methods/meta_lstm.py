"""The meta-learner LSTM (Ravi and Larochelle 2017): an LSTM's cell state is a classifier's parameters."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from protovox.fewshot.episodes import Shape
from protovox.fewshot.methods.base import Method, Task
from protovox.fewshot.methods.registry import MethodSpec
from protovox.fewshot.training import Schedule

_HIDDEN = 20
_P = 10.0  # the paper's p: values below e^-p are scaled instead of taking their logarithm


def preprocess(x: Tensor) -> Tensor:
    """Turn a value of any size into two of moderate size (Andrychowicz et al. 2016), on a new last axis."""
    large = x.abs() >= math.exp(-_P)
    size = torch.where(large, x.abs().clamp(min=1e-30).log() / _P, -1)
    return torch.stack([size, torch.where(large, x.sign(), math.exp(_P) * x)], -1)


class MetaLstm(Method):
    """Trains a small learner on each support: theta <- forget * theta - input * gradient.

    The learner has a gain for each feature and a row of weights for each class. All rows start from one
    learned row, so it takes any number of classes.
    """

    def __init__(self, width: int, steps: int = 8) -> None:
        super().__init__()
        self.steps = steps
        self.start = nn.Parameter(torch.stack([torch.ones(width), torch.zeros(width)]))  # gains, and one row
        self.lstm = nn.LSTMCell(4, _HIDDEN)
        self.forget_gate, self.input_gate = nn.Linear(_HIDDEN + 2, 1), nn.Linear(_HIDDEN + 2, 1)
        for gate, low in ((self.forget_gate, 4), (self.input_gate, -5)):
            nn.init.uniform_(gate.weight, -0.01, 0.01)
            nn.init.uniform_(gate.bias, low, low + 1)

    @staticmethod
    def learner(theta: Tensor, embeddings: Tensor) -> Tensor:
        """Classify. Shapes: (episodes, 1 + ways, width), (episodes, clips, width) -> (..., clips, ways)."""
        return (embeddings * theta[:, :1]) @ theta[:, 1:].mT

    @classmethod
    @torch.no_grad()  # no second derivatives
    def loss_and_gradient(cls, theta: Tensor, task: Task) -> tuple[Tensor, Tensor]:
        """Return the learner's mean cross-entropy on each support, and its gradient."""
        members, logs = task.members, cls.learner(theta, task.support).log_softmax(-1)
        slopes = (logs.exp() - members).mT @ task.support / members.shape[1]
        gradient = torch.cat([(slopes * theta[:, 1:]).sum(1, keepdim=True), slopes * theta[:, :1]], 1)
        return -(logs * members).sum(-1).mean(-1), gradient

    def logits(self, task: Task) -> Tensor:
        """Train the learner on the support, and apply it to the queries."""
        theta = self.start[[0] + [1] * task.ways].expand(len(task.support), -1, -1)
        forget = update = theta.new_zeros(theta.numel(), 1)
        state = None
        for _ in range(self.steps):
            loss, gradient = self.loss_and_gradient(theta, task)
            signals = torch.cat([preprocess(loss[:, None, None].expand_as(theta)), preprocess(gradient)], -1)
            state = self.lstm(signals.view(-1, 4), state)  # each coordinate has its own state
            seen = torch.cat([state[0], theta.reshape(-1, 1)], 1)
            forget = functional.sigmoid(self.forget_gate(torch.cat([seen, forget], 1)))
            update = functional.sigmoid(self.input_gate(torch.cat([seen, update], 1)))
            theta = forget.view_as(theta) * theta - update.view_as(theta) * gradient
        return self.learner(theta, task.query)


SPEC = MethodSpec("meta-lstm", MetaLstm, Schedule(Shape(10, 5, 5), steps=150, clip_norm=0.25), position=4)
