"""A Whisper encoder whose top layers are trained further."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from protovox.audio.clip import Waveform
from protovox.encoders.base import choose_layers
from protovox.encoders.custom import ObjectName
from protovox.encoders.hardware import fastest_dtype
from protovox.encoders.pretrained.attention import Windows
from protovox.encoders.pretrained.checkpoint import read_config, read_weights
from protovox.encoders.pretrained.whisper import Block, WhisperEncoder, encoder_key
from protovox.encoders.trainable.sequence import SequenceEncoder, Sequences
from protovox.errors import InputError
from protovox.text import printable

_ROW_STEP = 128  # as in `whisper`; training batches are larger


class FineTunedWhisper(SequenceEncoder):
    """This tunes Whisper. Untrained, its embedding is that of the frozen encoder's `layers`, side by side.

    Only the `tuned` layers up to the highest of them are its parameters, and so are saved. The frozen ones
    below run once for each clip, in `features`, and are found again by the model's name and `digest`.
    """

    name: ClassVar[str] = "fine-tuned"
    steps, learning_rate, halve_every, clip_norm = 40, 1e-4, 20, 1.0
    window = 500  # 10 s
    distance = "cosine"  # squared distances of so many features would saturate the softmax from the start

    def __init__(
        self, model: str, layers: Sequence[int] | None = None, tuned: int = 1, digest: str | None = None
    ) -> None:
        super().__init__()
        config = {} if isinstance(model, ObjectName) else read_config(model)
        if config.get("model_type") != "whisper":
            raise InputError(f"--fine-tune takes Whisper or a trained model, not {printable(model)}.")
        self.layers = choose_layers(model, config["encoder_layers"], layers)[2]
        self.heads, self.lowest = config["encoder_attention_heads"], self.layers[-1] - tuned
        if not 1 <= tuned <= self.layers[-1]:
            raise InputError(f"--top-layers must be from 1 to {self.layers[-1]}, not {tuned}.")
        self.options = {"model": model, "layers": list(self.layers), "tuned": tuned, "digest": digest}
        self.options["digest"] = self.frozen.settings["weights"]
        self.width = 2 * self.frozen.width * len(self.layers)
        weights = read_weights(model, lambda key: encoder_key(key, range(self.lowest, self.layers[-1])))
        self.names = sorted(weights)
        self.weights = nn.ParameterList(weights[name].float().clone() for name in self.names)

    @cached_property
    def frozen(self) -> WhisperEncoder:
        """Load the layers that are not trained, and check that they have not changed."""
        model, below = self.options["model"], [layer for layer in self.layers if layer < self.lowest]
        cpu = torch.device("cpu")  # in floats, never int8, as stored models were tuned above those
        frozen = WhisperEncoder(model, cpu, [*below, self.lowest], fastest_dtype(cpu))
        if self.options["digest"] not in (None, frozen.settings["weights"]):
            raise InputError(
                f"The weights of {printable(model)} are not those that were fine-tuned. Restore them, or fit "
                "the model again."
            )
        return frozen

    def __getstate__(self) -> dict[str, object]:
        """Without the frozen layers, whose reordered weights cannot be copied."""
        return {name: value for name, value in vars(self).items() if name != "frozen"}

    def rows(self, samples: Waveform) -> Tensor:
        """Run the frozen layers. Shape: (frames, frozen layers, width)."""
        windows = np.array_split(samples, -(-len(samples) // self.frozen.window_samples))
        return torch.cat([torch.stack(self.frozen.frames([each]).layers, 1) for each in windows]).bfloat16()

    def forward(self, clips: Sequences) -> Tensor:
        """Run the tuned layers, and pool each layer in use to its mean and standard deviation."""
        states = dict(zip(self.frozen.layers, clips.rows.float().unbind(1), strict=True))
        weights, used = dict(zip(self.names, self.weights, strict=True)), len(clips.rows)
        spare = _ROW_STEP - used % _ROW_STEP  # rows that attend only to each other
        x = functional.pad(states[self.lowest], (0, 0, 0, spare))
        windows = Windows([*clips.lengths, spare], self.heads)
        for number in range(self.lowest, self.layers[-1]):
            block = Block(weights, f"layers.{number}.", fastest_dtype(x.device))
            x = block(x, windows)
            states[number + 1] = x[:used]
        moments = []
        for layer in self.layers:
            normal = functional.layer_norm(states[layer], x.shape[1:])
            mean, square = (Sequences(each, clips.lengths).means() for each in (normal, normal.square()))
            moments += [mean, (square - mean.square()).clamp(min=1e-8).sqrt()]
        return torch.cat(moments, 1)
