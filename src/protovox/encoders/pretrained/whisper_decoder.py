"""Whisper's text decoder, on the tokens of several windows at once, each at its own position."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

from protovox.encoders.dense import Linear, linear
from protovox.encoders.pretrained.checkpoint import read_config, read_weights
from protovox.errors import InputError

_KEY = re.compile(r"(?:model\.)?(?:decoder\.(.+)|(encoder\.layer_norm\..+|proj_out\.weight))")


def decoder_weights(model: str) -> dict[str, Tensor]:
    """Read the decoder's weights, and those of the encoder's last normalisation, which only it uses."""
    return read_weights(model, lambda key: (match := _KEY.fullmatch(key)) and (match[1] or match[2]))


@dataclass(frozen=True)
class Context:
    """What the decoder has read of one window. It is never changed, so continuations can branch from it."""

    audio: list[Tensor]  # keys and values of each layer: (2, heads, frames, size)
    log_weights: Tensor  # (frames,): added to the attention score of each frame
    text: list[Tensor]  # keys and values of the tokens: (2, heads, tokens, size)
    tokens: tuple[int, ...] = ()

    def until(self, count: int) -> "Context":
        """Return the context as it was after its first `count` tokens."""
        return replace(self, text=[layer[:, :, :count] for layer in self.text], tokens=self.tokens[:count])


@dataclass(frozen=True)
class Step:
    """The decoder's answer to some more tokens of one window."""

    context: Context
    logits: Tensor  # (new tokens, vocabulary): of the token that follows each
    attention: Tensor  # (new tokens, alignment heads, frames): where it looked for that token


class _Layer:
    def __init__(self, weights: dict[str, Tensor], prefix: str, dtype: torch.dtype) -> None:
        def pair(name: str) -> tuple[Tensor, Tensor]:
            weight = weights[f"{prefix}{name}.weight"]
            return weight, weights.get(f"{prefix}{name}.bias", weight.new_zeros(len(weight)))

        def dense(*names: str, gelu: bool = False, after_gelu: bool = False) -> Linear:
            matrices, biases = zip(*map(pair, names), strict=True)
            return linear(torch.cat(matrices), torch.cat(biases), dtype, gelu, after_gelu)

        self.text_norm, self.audio_norm = pair("self_attn_layer_norm"), pair("encoder_attn_layer_norm")
        self.text_qkv = dense(*(f"self_attn.{name}_proj" for name in "qkv"))
        self.audio_q = dense("encoder_attn.q_proj")
        self.audio_kv = dense("encoder_attn.k_proj", "encoder_attn.v_proj")
        self.text_out, self.audio_out = dense("self_attn.out_proj"), dense("encoder_attn.out_proj")
        self.mlp_norm = pair("final_layer_norm")
        self.up, self.down = dense("fc1", gelu=True), dense("fc2", after_gelu=True)


class WhisperDecoder:
    """The decoder of any Whisper checkpoint. Its linear layers run in `dtype`, and all else in fp32."""

    def __init__(
        self,
        model: str,
        device: torch.device,
        alignment_heads: Sequence[Sequence[int]] | None,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        config = read_config(model)
        depth, self.heads = config["decoder_layers"], config["decoder_attention_heads"]
        upper_half = [(layer, head) for layer in range(depth // 2, depth) for head in range(self.heads)]
        named = [pair for pair in alignment_heads or () if pair[0] < depth] or upper_half
        self.aligning = [[head for layer, head in named if layer == n] for n in range(depth)]
        weights = {name: weight.to(device, torch.float32) for name, weight in decoder_weights(model).items()}
        try:
            self.layers = [_Layer(weights, f"layers.{n}.", dtype) for n in range(depth)]
            self.embeddings, self.positions = (
                weights["embed_tokens.weight"],
                weights["embed_positions.weight"],
            )
            self.audio_norm = weights["encoder.layer_norm.weight"], weights["encoder.layer_norm.bias"]
            self.last_norm = weights["layer_norm.weight"], weights["layer_norm.bias"]
        except KeyError as error:
            raise InputError(f"{model} cannot transcribe: its decoder lacks {error}.") from error
        output = weights.get("proj_out.weight", self.embeddings)
        self.output = linear(output, output.new_zeros(len(output)), dtype)

    def start(self, frames: Tensor, log_weights: Tensor) -> Context:
        """Begin a window, from the frames of the encoder's last layer. Shape: (frames, width)."""
        frames = _normalised(frames, self.audio_norm)
        audio = [self._by_head(layer.audio_kv(frames), 2).contiguous() for layer in self.layers]
        return Context(audio, log_weights, [each[:, :, :0] for each in audio])

    def advance(self, contexts: Sequence[Context], additions: Sequence[Sequence[int]]) -> list[Step]:
        """Read some more tokens of each window. All go through the linear layers together."""
        counts = [len(tokens) for tokens in additions]
        places = [
            len(each.tokens) + n for each, count in zip(contexts, counts, strict=True) for n in range(count)
        ]
        x = self.embeddings[[token for tokens in additions for token in tokens]] + self.positions[places]
        masks = [
            x.new_full((count, len(each.tokens) + count), -torch.inf).triu_(len(each.tokens) + 1)
            for each, count in zip(contexts, counts, strict=True)
        ]
        texts: list[list[Tensor]] = [[] for _ in contexts]
        looks: list[list[Tensor]] = [[] for _ in contexts]
        for n, layer in enumerate(self.layers):
            qkv = self._by_head(layer.text_qkv(_normalised(x, layer.text_norm)), 3)
            scale, mixed = qkv.shape[-1] ** -0.5, []
            for context, new, mask, text in zip(contexts, qkv.split(counts, 2), masks, texts, strict=True):
                text.append(torch.cat([context.text[n], new[1:]], 2))
                keys, values = text[n]
                mixed.append(torch.baddbmm(mask, new[0], keys.mT, alpha=scale).softmax(-1) @ values)
            x = x + layer.text_out(_joined(mixed))
            queries, mixed = self._by_head(layer.audio_q(_normalised(x, layer.audio_norm)), 1)[0] * scale, []
            for context, query, look in zip(contexts, queries.split(counts, 1), looks, strict=True):
                keys, values = context.audio[n]
                shares = torch.baddbmm(context.log_weights, query, keys.mT).softmax(-1)
                look.extend(shares[head] for head in self.aligning[n])
                mixed.append(shares @ values)
            x = x + layer.audio_out(_joined(mixed))
            x = x + layer.down(layer.up(_normalised(x, layer.mlp_norm)))
        logits = self.output(_normalised(x, self.last_norm)).split(counts)
        return [
            Step(replace(context, text=text, tokens=(*context.tokens, *tokens)), rows, torch.stack(look, 1))
            for context, tokens, text, rows, look in zip(
                contexts, additions, texts, logits, looks, strict=True
            )
        ]

    def _by_head(self, x: Tensor, parts: int) -> Tensor:
        """Shapes: (rows, parts * width) -> (parts, heads, rows, width / heads)."""
        return x.view(len(x), parts, self.heads, -1).permute(1, 2, 0, 3)


def _normalised(x: Tensor, weights: tuple[Tensor, Tensor]) -> Tensor:
    return functional.layer_norm(x, x.shape[1:], *weights)


def _joined(windows: list[Tensor]) -> Tensor:
    """Shapes: each (heads, rows, size) -> (all rows, width)."""
    return torch.cat(windows, 1).transpose(0, 1).flatten(1)
