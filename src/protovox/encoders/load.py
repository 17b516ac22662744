"""The encoder that a name or folder stands for."""

from collections.abc import Sequence

from protovox.encoders.base import FrameEncoder
from protovox.encoders.checkpoint import read_config
from protovox.encoders.hardware import choose_device
from protovox.encoders.whisper import WhisperEncoder
from protovox.errors import InputError

DEFAULT_ENCODER = "openai/whisper-base"


def load_encoder(
    model: str | None = None, device: str = "auto", layers: Sequence[int] | None = None
) -> FrameEncoder:
    """Load a pretrained encoder, up to the highest of its default layers or of `layers`."""
    model, where = str(model or DEFAULT_ENCODER), choose_device(device)
    kind = read_config(model).get("model_type")
    if kind != "whisper":
        raise InputError(f'{model} is a "{kind}" model. Use a Whisper checkpoint such as {DEFAULT_ENCODER}.')
    return WhisperEncoder(model, where, layers)
