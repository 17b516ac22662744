"""Each method against its equations, worked out again one clip at a time."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from protovox.errors import InputError
from protovox.fewshot.episodes import ABSENT
from protovox.fewshot.methods.base import Task
from protovox.fewshot.methods.graph import GraphNetwork
from protovox.fewshot.methods.matching import Matching
from protovox.fewshot.methods.meta_lstm import MetaLstm, preprocess
from protovox.fewshot.methods.prototypical import Prototypical
from protovox.fewshot.methods.registry import MethodSpec
from protovox.fewshot.methods.siamese import Siamese
from protovox.fewshot.network import Network, TrainingOptions
from protovox.fewshot.scatter import fit_metric

WIDTH = 6
LEARNED = ["prototypical:trained", "siamese", "matching", "meta-lstm", "gnn", "gnn:class", "gnn:global"]


@pytest.fixture
def task():
    torch.manual_seed(0)
    labels = torch.tensor([[0, 0, 0, 1, 1, 2, 2]] * 2)
    return Task(torch.randn(2, 7, WIDTH), labels, torch.randn(2, 4, WIDTH), 3, torch.randn(2, 2, WIDTH))


def shaken(method):
    """With no parameter left at a value that could hide a mistake."""
    with torch.no_grad():
        for parameter in method.parameters():
            parameter += 0.05 * torch.randn_like(parameter)
    return method.eval()


@pytest.mark.parametrize("distance", ["euclidean", "cosine", "mahalanobis"])
def test_prototypical_is_a_softmax_of_distances_to_class_means(task, distance):
    support, labels = task.support[1].double(), task.labels[1]
    means = torch.stack([support[labels == way].mean(0) for way in range(3)])
    residuals = support - means[labels]
    covariance = residuals.T @ residuals / 7 + 0.5 * support.var(0, correction=0).mean() * torch.eye(WIDTH)
    centre = support.mean(0)
    score = {
        "euclidean": lambda x, c: -(x - c).square().sum(),
        "cosine": lambda x, c: 10 * functional.cosine_similarity(x - centre, c - centre, 0),
        "mahalanobis": lambda x, c: -(x - c) @ covariance.inverse() @ (x - c),
    }[distance]
    expected = torch.tensor([[score(x, c) for c in means] for x in task.query[1].double()]).log_softmax(1)
    assert_close(Prototypical(distance, 0.5)(task)[1], expected.float(), atol=1e-4, rtol=1e-4)


def test_siamese_is_a_weighted_l1_whose_loss_weighs_like_and_unlike_pairs_equally(task):
    method = shaken(Siamese(WIDTH))
    pairs = 10 * method.bias - (method.alpha * (task.query[:, :, None] - task.support[:, None]).abs()).sum(-1)
    nearest = torch.stack([pairs[..., task.labels[0] == way].amax(-1) for way in range(3)], -1)
    assert_close(method(task), nearest.log_softmax(-1))
    targets = torch.tensor([[0, 1, 2, ABSENT]] * 2)
    same, chance = targets[:, :3, None] == task.labels[:, None], pairs[:, :3].sigmoid()
    assert_close(
        method.loss(task, targets), -(chance[same].log().mean() + (1 - chance[~same]).log().mean()) / 2
    )


def test_matching_attends_over_the_support_with_full_context(task):
    method = shaken(Matching(WIDTH))
    context = method.support_lstm(task.support[1])[0]
    g = task.support[1] + context[:, :WIDTH] + context[:, WIDTH:]
    for number, f in enumerate(task.query[1]):
        h, read, state = f, torch.zeros(WIDTH), None
        for _ in range(3):
            state = method.query_lstm(torch.cat([f, h, read]), state)
            h = state[0] + f
            read = (g @ h).softmax(0) @ g
        attention = (method.log_scale.exp() * functional.cosine_similarity(h[None], g)).softmax(0)
        expected = torch.stack([attention[task.labels[1] == way].sum() for way in range(3)])
        assert_close(method(task)[1, number].exp(), expected)


def test_preprocessing_splits_a_value_into_size_and_sign():
    expected = [[0.2, 1], [-0.3, -1], [-1, math.exp(-2)], [-1, 0]]
    assert_close(
        preprocess(torch.tensor([math.exp(2), -math.exp(-3), math.exp(-12), 0])), torch.tensor(expected)
    )


def test_meta_learner_updates_each_parameter_by_its_own_gates(task):
    fresh = MetaLstm(WIDTH)
    assert 4 <= fresh.forget_gate.bias <= 5
    assert -5 <= fresh.input_gate.bias <= -4
    method = shaken(MetaLstm(WIDTH, steps=3))
    theta = torch.cat([method.start[0], method.start[1].repeat(3)]).detach()
    states, forget, update = [None] * len(theta), torch.zeros(len(theta), 1), torch.zeros(len(theta), 1)

    def learner(theta, vectors):
        return (vectors * theta[:WIDTH]) @ theta[WIDTH:].view(3, WIDTH).T

    for _ in range(3):
        loss = functional.cross_entropy(learner(theta.requires_grad_(), task.support[1]), task.labels[1])
        (gradient,) = torch.autograd.grad(loss, theta)
        with torch.no_grad():
            for i in range(len(theta)):
                states[i] = method.lstm(torch.cat([preprocess(loss), preprocess(gradient[i])]), states[i])
                forget[i] = method.forget_gate(torch.cat([states[i][0], theta[i, None], forget[i]])).sigmoid()
                update[i] = method.input_gate(torch.cat([states[i][0], theta[i, None], update[i]])).sigmoid()
            theta = forget[:, 0] * theta - update[:, 0] * gradient
    assert_close(method(task)[1], learner(theta, task.query[1]).log_softmax(1))


@pytest.mark.parametrize("attention", ["none", "class", "global"])
def test_graph_network_convolves_labelled_and_unlabelled_nodes(task, attention):
    method = shaken(GraphNetwork(WIDTH, slots=3, attention=attention))
    kinds = torch.tensor([*task.labels[1], 3, 3])

    def convolve(block, nodes):
        edges = (
            block.edge((nodes[:, None] - nodes[None]).abs())[..., 0].double().exp().fill_diagonal_(0)[:, :9]
        )
        if attention != "none":
            weights = block.weigh(nodes[:9])[:, 0].exp()
            sums = torch.stack([weights[kinds == kind].sum() for kind in kinds])
            edges = edges * weights / (sums if attention == "class" else weights.sum())
        adjacency = (edges / edges.sum(1, keepdim=True)).float()
        own, theirs = block.theta.weight.chunk(2, 1)
        return nodes @ own.T + adjacency @ nodes[:9] @ theirs.T + block.theta.bias

    labels = torch.cat([torch.eye(3)[task.labels[1]], torch.full((3, 3), 1 / 3)])
    nodes = torch.cat([torch.cat([task.support[1], task.unlabelled[1], task.query[1, :1]]), labels], 1)
    with torch.no_grad():
        for block in method.blocks:
            nodes = torch.cat([nodes, functional.leaky_relu(convolve(block, nodes))], 1)
        assert nodes.shape == (10, WIDTH + 3 + 2 * 48)
        assert_close(
            method(task)[1, 0], convolve(method.last, nodes)[-1].log_softmax(0), atol=1e-4, rtol=1e-4
        )
        assert not torch.allclose(method(task), method(replace(task, unlabelled=None)))


@pytest.mark.parametrize("name", ["prototypical", *LEARNED])
def test_scores_are_log_probabilities_that_no_other_query_affects(task, name):
    spec = MethodSpec.parse(name)
    method = shaken(spec.module.build(WIDTH, 3, spec.variant))
    scores = method(task)
    assert_close(scores.exp().sum(-1), torch.ones(2, 4))
    assert_close(method(replace(task, query=task.query[:, 2:3])), scores[:, 2:3], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", LEARNED[:5])
def test_training_moves_the_weights_and_carries_over_to_more_classes_than_it_saw(make_examples, name):
    examples = make_examples(classes=6, gap=1.2)
    seen = examples.take(np.flatnonzero((examples.labels < 4) & (examples.groups < 4)))
    metric = fit_metric(seen, 1.0)
    once, network = (
        Network.trained(MethodSpec.parse(name), seen, metric, TrainingOptions(steps=steps))
        for steps in (1, 6)
    )
    assert not torch.equal(once.adapter.weight, network.adapter.weight)
    points, known = network.embed(examples.embeddings)[None], examples.groups < 4
    predicted = network.logits(points[:, known], examples.labels[known], points[:, ~known])[0].argmax(1)
    assert (predicted.numpy() == examples.labels[~known]).mean() > 0.85


def test_an_unknown_method_lists_the_known_ones():
    with pytest.raises(InputError, match='"gnn:global"'):
        MethodSpec.parse("gnn:local")
