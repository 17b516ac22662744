"""Whisper's encoder on each clip's own frames: no padding, clips packed, upper layers left out."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from protovox.audio.clip import RATE, Waveform
from protovox.audio.spectra import mel_filters, power_spectrogram
from protovox.encoders.base import Frames, choose_layers
from protovox.encoders.dense import ROW_STEP, linear
from protovox.encoders.hardware import frozen_dtype
from protovox.encoders.pretrained.attention import Windows
from protovox.encoders.pretrained.checkpoint import read_config, read_weights, weights_digest
from protovox.errors import InputError

FRAME = RATE // 50  # samples in a frame of the encoder

_FFT, _HOP = 400, 160
_NEAR_FRAMES, _FAR_FRAMES = 25, 50  # of the silence that stands in for padding: in place, and spread out
_FAR_EXPONENT = 0.7  # a frame that stands for n weighs n ** 0.7, which came closest to true padding
# The layers and width of Whisper-base. int8 moves large-v3-turbo's embeddings several times as far as its.
_BASE = 6, 512
_KEY = re.compile(r"(?:model\.)?(?:encoder\.)?(conv[12]\..+|embed_positions\..+|layers\.(\d+)\..+)")


def log_mel(samples: Waveform, bands: int) -> Tensor:
    """Whisper's input features. Shapes: (samples,) -> (samples // 160, bands)."""
    power = power_spectrogram(np.pad(samples, _FFT // 2, mode="reflect"), _FFT, _HOP)
    power = power[: max(1, len(samples) // _HOP)]
    logs = (torch.from_numpy(power) @ torch.from_numpy(mel_filters(bands, _FFT))).clamp_(min=1e-10).log10_()
    return logs.clamp_(min=logs.max().item() - 8).add_(4).div_(4)


def encoder_key(key: str, layers: range) -> str | None:
    """A checkpoint's key without its prefix, if it is of one of these layers. What lies below them is -1."""
    match = _KEY.fullmatch(key)
    return match[1] if match and int(match[2] or -1) in layers else None


class Block:
    """One transformer layer, with attention kept inside each window. The residual stream stays in fp32."""

    def __init__(self, weights: dict[str, Tensor], prefix: str, dtype: torch.dtype) -> None:
        def pair(name: str) -> tuple[Tensor, Tensor]:
            weight = weights[f"{prefix}{name}.weight"]
            return weight, weights.get(f"{prefix}{name}.bias", weight.new_zeros(len(weight))).float()

        # In int8, the first layer's attention alone would cause more error than all the other layers.
        attending = _floats(dtype) if prefix == "layers.0." else dtype
        matrices, biases = zip(*(pair(f"self_attn.{name}_proj") for name in "qkv"), strict=True)
        self.attention_norm, self.mlp_norm = (
            (weight.float(), bias) for weight, bias in map(pair, ("self_attn_layer_norm", "final_layer_norm"))
        )
        self.qkv = linear(torch.cat(matrices), torch.cat(biases), attending)
        self.out = linear(*pair("self_attn.out_proj"), attending)
        self.up = linear(*pair("fc1"), dtype, gelu=True)
        self.down = linear(*pair("fc2"), dtype, after_gelu=True)

    def __call__(self, x: Tensor, windows: Windows) -> Tensor:
        qkv = self.qkv(functional.layer_norm(x, x.shape[1:], *self.attention_norm))
        x = x + self.out(windows.attend(qkv))
        change = self.down(self.up(functional.layer_norm(x, x.shape[1:], *self.mlp_norm)))
        return x + change if x.requires_grad else x.add_(change)


class WhisperEncoder:
    """The lower layers of any Whisper checkpoint. Layer n is the output of the n-th transformer layer."""

    listener: Callable[[Sequence[Waveform], Frames], None] | None = None  # is shown each result of `frames`

    def __init__(
        self,
        model: str,
        device: torch.device,
        layers: Sequence[int] | None = None,
        dtype: torch.dtype | None = None,
        built: Sequence[Block] = (),
    ) -> None:
        """`built` are the lowest layers, if another encoder has already loaded them in this precision."""
        config = read_config(model)
        depth, self.width, self.bands = config["encoder_layers"], config["d_model"], config["num_mel_bins"]
        self.content_layers, self.voice_layers, self.layers = choose_layers(model, depth, layers)
        self.device, self.dtype = device, dtype or frozen_dtype(device, (depth, self.width) == _BASE)
        self.window_samples = config["max_source_positions"] * FRAME
        weights = read_weights(model, lambda key: encoder_key(key, range(-1, self.layers[-1])))
        self.heads = config["encoder_attention_heads"]
        with ThreadPoolExecutor(1) as thread:
            digest = thread.submit(weights_digest, weights, str(self.heads))
            try:
                self._build({name: weight.to(device) for name, weight in weights.items()}, built)
            except KeyError as error:
                raise InputError(f"{model} is not a whole Whisper checkpoint: it lacks {error}.") from error
        self.settings = {
            "encoder": model,
            "weights": digest.result(),
            "layers": list(self.layers),
            "device": device.type,
            "precision": str(self.dtype).removeprefix("torch."),
        }

    def _build(self, weights: dict[str, Tensor], built: Sequence[Block]) -> None:
        first, second = (
            (weights[f"{name}.weight"].transpose(1, 2).flatten(1), weights[f"{name}.bias"])
            for name in ("conv1", "conv2")
        )
        self.convolutions = [
            linear(*first, _floats(self.dtype), gelu=True),
            linear(*second, self.dtype, gelu=True, after_gelu=True),
        ]
        self.positions = weights["embed_positions.weight"].float().clone()
        new = range(len(built), self.layers[-1])
        self.blocks = [*built, *(Block(weights, f"layers.{n}.", self.dtype) for n in new)]

    def frames(self, windows: Sequence[Waveform]) -> Frames:
        """Encode windows as they are, without padding."""
        frames = self._frames(windows, None)
        if self.listener:
            self.listener(windows, frames)
        return frames

    def padded_frames(self, windows: Sequence[Waveform]) -> tuple[Frames, list[Tensor]]:
        """Encode windows nearly as if silence filled each to 30 s, which the decoder needs to find the end.

        Only 1.5 s of silence is computed. Its last second is spread over all the remaining positions, and
        attention weights those frames up, as each stands for several. Also returns each window's log weights.
        """
        padded, places = [], []
        for window in windows:
            near, last = -(-len(window) // FRAME) + _NEAR_FRAMES, len(self.positions) - 1
            padded.append(np.pad(window, (0, (near + _FAR_FRAMES) * FRAME - len(window))))
            far = torch.linspace(near - 1, last, _FAR_FRAMES + 1)[1:].round().long()
            log_weights = torch.zeros(near + _FAR_FRAMES)
            log_weights[near:] = _FAR_EXPONENT * np.log((last + 1 - near) / _FAR_FRAMES)
            places.append((torch.cat([torch.arange(near), far]), log_weights.to(self.device)))
        return self._frames(padded, places), [log_weights for _, log_weights in places]

    @torch.inference_mode()
    def _frames(self, windows: Sequence[Waveform], places: list[tuple[Tensor, Tensor]] | None) -> Frames:
        mels = [log_mel(window, self.bands) for window in windows]
        x, lengths = torch.cat(mels).to(self.device, _floats(self.dtype)), [len(mel) for mel in mels]
        for stride, convolution in enumerate(self.convolutions, start=1):
            x, lengths = _unfold(x, lengths, stride)
            x = convolution(x)
        used = sum(lengths)
        packed = Windows([*lengths, len(x) - used] if len(x) > used else lengths, self.heads)
        if places is None:
            positions = torch.cat([self.positions[:length] for length in packed.lengths])
        else:
            rows, weights = (
                functional.pad(torch.cat(each), (0, len(x) - used)) for each in zip(*places, strict=True)
            )
            positions, packed = self.positions[rows], replace(packed, log_weights=weights)
        states = [x + positions]
        for block in self.blocks:
            states.append(block(states[-1], packed))
        return Frames([states[layer][:used] for layer in self.layers], lengths)


def _floats(dtype: torch.dtype) -> torch.dtype:
    """The precision of the layers that int8 would harm."""
    return torch.float32 if dtype == torch.int8 else dtype


def _unfold(x: Tensor, lengths: list[int], stride: int) -> tuple[Tensor, list[int]]:
    """Each frame beside its two neighbours, zeros past a window's ends: a convolution becomes a product.

    Shapes: (frames, width) -> (frames / stride, rounded up to `ROW_STEP`, 3 * width).
    """
    zero_row, rows = len(x), []
    for start, length in zip(np.cumsum([0, *lengths[:-1]]), lengths, strict=True):
        taps = np.arange(0, length, stride)[:, None] + np.arange(-1, 2)
        rows.append(np.where((taps >= 0) & (taps < length), taps + start, zero_row))
    lengths = [len(taps) for taps in rows]
    rows.append(np.full((-sum(lengths) % (ROW_STEP * 2 // stride), 3), zero_row))
    index = torch.from_numpy(np.concatenate(rows).ravel()).to(x.device)
    return functional.pad(x, (0, 0, 0, 1)).index_select(0, index).view(-1, 3 * x.shape[1]), lengths
