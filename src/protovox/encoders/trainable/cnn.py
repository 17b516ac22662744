"""The spectrogram CNN of Baird et al. (2021), section 3.1."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from protovox.audio.clip import Waveform
from protovox.audio.endpoints import loud_span
from protovox.encoders.hardware import reuse_memory
from protovox.encoders.images import VIRIDIS, Levels, spectrogram_levels
from protovox.encoders.trainable.base import TrainableEncoder

_BLOCKS = ((3, 64, 2), (64, 64, 2), (64, 64, 4), (64, 32, 2))  # channels in and out, and the pooling
_SHRINKAGE = 32  # of the image's sides, by all the poolings
_PATCH = 36  # numbers: 3 x 3 pixels of red, green, blue and a constant 1
_LOT_PIXELS = 2**16  # of the images that fit a processor's cache together
_KEPT_PIXELS = 2**20  # of an episode, beyond which the first block is run again in the backward pass


class Block(nn.Module):
    """A block is convolution, batch norm, ReLU and max-pooling. The norm's shift makes a bias needless."""

    def __init__(self, channels_in: int, channels_out: int, pooling: int) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(channels_in, channels_out, 3, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(channels_out)
        self.pooling = pooling

    def forward(self, images: Tensor) -> Tensor:
        """Apply the block. Pooling before the ReLU gives the same result with less work."""
        return functional.max_pool2d(self.norm(self.convolution(images)), self.pooling).relu_()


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
        return spectrogram_levels(samples[loud_span(samples)], self.size, self.mel)

    def features_of(self, levels: Levels) -> Tensor:
        """Return the image's bytes, then its patch moments'. Checkpoints are named after these bytes."""
        image = torch.from_numpy(levels)
        moments = _patch_moments(image)
        return torch.cat([image.flatten(), moments.flatten().view(torch.uint8)])

    def forward(self, features: Tensor) -> Tensor:
        """Embed a batch of features. Shape: (clips, width)."""
        levels = features[:, : self.size**2].view(-1, self.size, self.size)
        if not self.training:  # a few images at a time stay in the processor's cache
            reuse_memory()
            pixels = _LOT_PIXELS if features.is_cpu else 4 * _LOT_PIXELS
            return torch.cat([self.layer_by_layer(part) for part in levels.split(pixels // self.size**2)])
        if features.device.type != "cpu":
            return self.layer_by_layer(levels)
        moments = features[:, self.size**2 :].contiguous().view(torch.float32)
        folded = _fold_norm(self.blocks[0], moments, levels.numel())
        lots = levels.split(_LOT_PIXELS // self.size**2)
        if levels.numel() <= _KEPT_PIXELS:
            return self._later_blocks(torch.cat([self._first_block(lot, *folded) for lot in lots]))
        pooled = [checkpoint(self._first_block, lot, *folded, use_reentrant=False) for lot in lots]
        return self._later_blocks(torch.cat(pooled))

    def layer_by_layer(self, levels: Tensor) -> Tensor:
        """Run the network as the paper states it, in the channels-last layout."""
        return self._later_blocks(self.blocks[0](self.colours[levels.int()].permute(0, 3, 1, 2)))

    def _first_block(self, levels: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        images = self.colours[levels.int()].permute(0, 3, 1, 2)
        return functional.max_pool2d(functional.conv2d(images, weight, bias, padding=1), 2).relu_()

    def _later_blocks(self, images: Tensor) -> Tensor:
        _, second, third, last = self.blocks
        return last(self.dropout(third(second(images)))).flatten(1)


class SmallSpectrogramCnn(SpectrogramCnn):
    """This is the CNN for a laptop. With so few rows the frequency axis is mel, or pitch would be lost."""

    name: ClassVar[str] = "cnn-small"
    size, mel = 64, True
    steps, shots, queries, halve_every = 300, 5, 5, 75


def _patch_moments(levels: Tensor) -> Tensor:
    """Average the outer products of an image's patches. The order of the sum fixes the features' bytes."""
    pixels = functional.pad(functional.pad(_colours()[levels.int()], (0, 0, 1, 1, 1, 1)), (0, 1), value=1)
    patches = pixels.unfold(0, 3, 1).unfold(1, 3, 1).unflatten(1, (-1, 2)).unflatten(0, (-1, 2))
    rows = patches.permute(1, 3, 0, 2, 5, 6, 4).reshape(len(levels), -1, _PATCH)
    with torch.autocast("cpu", enabled=False):
        return (rows.mT @ rows).sum(0) / levels.numel()


def _fold_norm(block: Any, moments: Tensor, pixels: int) -> tuple[Tensor, Tensor]:
    """Return the weight and bias of one convolution that also does the block's batch norm in training.

    The batch's statistics follow from its patch moments, so images can pass through a few at a time.
    Otherwise this block's activations would take most of an episode's memory.
    """
    weight, norm = block.convolution.weight, block.norm
    rows = functional.pad(weight.permute(0, 2, 3, 1), (0, 1)).flatten(1).double()
    products = moments.double().mean(0).view(_PATCH, _PATCH)
    mean = rows @ products[-1]
    mean, variance = mean.float(), ((rows @ products * rows).sum(1) - mean**2).float()
    norm.running_mean.lerp_(mean.detach(), norm.momentum)
    norm.running_var.lerp_(variance.detach() * pixels / (pixels - 1), norm.momentum)
    scale = norm.weight * (variance.clamp(min=0) + norm.eps).rsqrt()
    return weight * scale.view(-1, 1, 1, 1), norm.bias - mean * scale


def _colours() -> Tensor:
    """In 256ths, which bf16 holds exactly. Shape: (256, 3)."""
    return torch.frombuffer(bytearray(VIRIDIS), dtype=torch.uint8).view(256, 3) / 256
