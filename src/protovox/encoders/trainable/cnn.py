"""The spectrogram CNN of Baird et al. (2021), section 3.1."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from protovox.audio.clip import Waveform
from protovox.audio.measures import speech_span
from protovox.encoders.hardware import reuse_memory
from protovox.encoders.images import VIRIDIS, Levels, spectrogram_levels
from protovox.encoders.trainable import cnn_kernel
from protovox.encoders.trainable.base import TrainableEncoder

_BLOCKS = ((3, 64, 2), (64, 64, 2), (64, 64, 4), (64, 32, 2))  # channels in and out, and the pooling
_SHRINKAGE = 32  # of the image's sides, by all the poolings


class Block(nn.Module):
    """A block is convolution, batch norm, ReLU and max-pooling. The norm's shift makes a bias needless."""

    def __init__(self, channels_in: int, channels_out: int, pooling: int) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(channels_in, channels_out, 3, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(channels_out)
        self.pooling = pooling

    def forward(self, images: Tensor) -> Tensor:
        """Apply the block. Pooling before the ReLU gives the same result with less work."""
        return nn.functional.max_pool2d(self.norm(self.convolution(images)), self.pooling).relu_()


class SpectrogramCnn(TrainableEncoder):
    """Four blocks read a viridis spectrogram of the whole clip, with the paper's size and schedule."""

    name: ClassVar[str] = "cnn"
    size, mel = 256, False
    steps, shots, queries, halve_every = 1000, 20, 20, 100
    colours: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.options = {}
        self.width = _BLOCKS[-1][1] * (self.size // _SHRINKAGE) ** 2
        self.blocks = nn.ModuleList(Block(*block) for block in _BLOCKS)
        self.dropout = nn.Dropout(0.4)
        self.register_buffer("colours", _colours(), persistent=False)

    def features(self, samples: Waveform) -> Tensor:
        """Compute the features of the clip's image."""
        return self.features_of(self.levels(samples))

    def levels(self, samples: Waveform) -> Levels:
        """Draw the spectrogram, without the silence at the clip's ends."""
        return spectrogram_levels(samples[speech_span(samples)], self.size, self.mel)

    def features_of(self, levels: Levels) -> Tensor:
        """Return the image's bytes, then its patch moments'. Checkpoints are named after these bytes."""
        image = torch.from_numpy(levels)
        moments = cnn_kernel.patch_moments(image, _colours())
        return torch.cat([image.flatten(), moments.flatten().view(torch.uint8)])

    def forward(self, features: Tensor) -> Tensor:
        """Embed a batch of features. In training on a CPU, the first block is `cnn_kernel`'s."""
        levels = features[:, : self.size**2].view(-1, self.size, self.size)
        if not self.training:  # a few images at a time stay in the processor's cache
            reuse_memory()
            pixels = 2**16 if features.is_cpu else 2**18
            return torch.cat([self.layer_by_layer(part) for part in levels.split(pixels // self.size**2)])
        if features.device.type != "cpu":
            return self.layer_by_layer(levels)
        dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else torch.float32
        moments = features[:, self.size**2 :].contiguous().view(torch.float32)
        with torch.autocast("cpu", enabled=False):
            images = cnn_kernel.first_block(self.blocks[0], levels, self.colours.to(dtype), moments)
        return self._later_blocks(images)

    def layer_by_layer(self, levels: Tensor) -> Tensor:
        """Run the network with stock layers alone, in the channels-last layout."""
        return self._later_blocks(self.blocks[0](self.colours[levels.int()].permute(0, 3, 1, 2)))

    def _later_blocks(self, images: Tensor) -> Tensor:
        _, second, third, last = self.blocks
        return last(self.dropout(third(second(images)))).flatten(1)


class SmallSpectrogramCnn(SpectrogramCnn):
    """This is the CNN for a laptop. With so few rows the frequency axis is mel, or pitch would be lost."""

    name: ClassVar[str] = "cnn-small"
    size, mel = 64, True
    steps, shots, queries, halve_every = 300, 5, 5, 75


def _colours() -> Tensor:
    """In 256ths, which bf16 holds exactly. Shape: (256, 3)."""
    return torch.frombuffer(bytearray(VIRIDIS), dtype=torch.uint8).view(256, 3) / 256
