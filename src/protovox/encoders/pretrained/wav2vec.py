"""wav2vec 2.0, HuBERT and WavLM through `transformers`, with the upper layers left out."""

import re
from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from protovox.audio.clip import RATE, Waveform
from protovox.encoders.base import Frames, choose_layers
from protovox.encoders.hardware import fastest_dtype
from protovox.encoders.pretrained.checkpoint import read_config, read_weights, weights_digest
from protovox.errors import InputError

_KEY = re.compile(r"(?:(?:wav2vec2|hubert|wavlm)\.)?((?:feature_\w+|encoder)\.(?:layers\.(\d+)\.)?.+)")
_WEIGHT_NORM = {
    "weight_g": "parametrizations.weight.original0",
    "weight_v": "parametrizations.weight.original1",
}
_SHORTEST = RATE // 20  # the convolutions need 25 ms, and their normalisation needs a few frames


class Wav2vecEncoder:
    """This runs the lower layers of such a model. Layer n is the output of the n-th transformer layer.

    Each window runs alone: these models normalise over time, so padding one would change its frames.
    """

    window_samples = 20 * RATE

    def __init__(
        self,
        model: str,
        device: torch.device,
        layers: Sequence[int] | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        from transformers import AutoConfig, AutoModel

        config = AutoConfig.for_model(**read_config(model))
        chosen = choose_layers(model, config.num_hidden_layers, layers)
        self.content_layers, self.voice_layers, self.layers = chosen
        self.device, self.dtype, self.width = device, dtype or fastest_dtype(device), config.hidden_size
        config.num_hidden_layers = depth = max(1, self.layers[-1])
        config.mask_time_prob = config.mask_feature_prob = 0.0
        config.add_adapter = False

        def rename(key: str) -> str | None:
            match = _KEY.fullmatch(key)
            if not match or int(match[2] or -1) >= depth:
                return None
            module, _, name = match[1].rpartition(".")
            return f"{module}.{_WEIGHT_NORM.get(name, name)}"

        weights = read_weights(model, rename)
        with torch.device("meta"):
            self.network = AutoModel.from_config(config)
        if missing := self.network.load_state_dict(weights, strict=False, assign=True).missing_keys:
            raise InputError(f"{model} is not a whole {config.model_type} checkpoint: it lacks {missing[0]}.")
        if config.do_stable_layer_norm:  # this norm belongs after the model's last layer
            self.network.encoder.layer_norm = nn.Identity()
        self.network.requires_grad_(False).to(device, torch.float32).eval()
        for layer in self.network.modules():
            if isinstance(layer, nn.Linear):  # once, or autocast would convert them for every window
                layer.to(self.dtype)
        self.settings = {
            "encoder": model,
            "weights": weights_digest(weights, f"{config.num_attention_heads} {config.do_stable_layer_norm}"),
            "layers": list(self.layers),
            "device": device.type,
            "precision": str(self.dtype).removeprefix("torch."),
        }
        self.frames([np.zeros(_SHORTEST, np.float32)])  # transformers sets its hooks before threads share it

    @torch.inference_mode()
    def frames(self, windows: Sequence[Waveform]) -> Frames:
        """Encode the windows one by one."""
        states = []
        for window in windows:
            samples = torch.from_numpy(np.pad(window, (0, max(0, _SHORTEST - len(window))))).to(self.device)
            samples = (samples - samples.mean()) / (samples.std(correction=0) + 1e-7)
            with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
                hidden = self.network(samples[None], output_hidden_states=True).hidden_states
            states.append([hidden[layer][0].float() for layer in self.layers])
        lengths = [len(each[0]) for each in states]
        return Frames([torch.cat(layer) for layer in zip(*states, strict=True)], lengths)
