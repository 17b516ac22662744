"""The encoder that a name or folder stands for."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from torch import Tensor

from protovox.encoders.base import FrameEncoder
from protovox.encoders.hardware import choose_device
from protovox.encoders.model_files import is_model, read_model, section
from protovox.encoders.pretrained.checkpoint import read_config
from protovox.encoders.pretrained.wav2vec import KINDS, Wav2vecEncoder
from protovox.encoders.pretrained.whisper import WhisperEncoder
from protovox.encoders.trainable.base import TrainableEncoder
from protovox.encoders.trainable.fine_tuned import FineTunedWhisper
from protovox.encoders.trainable.trained import TrainedEncoder
from protovox.errors import InputError
from protovox.text import printable, quoted

DEFAULT_ENCODER = "openai/whisper-base"
TRAINABLE = {  # name: module and class
    "cnn": ("protovox.encoders.trainable.cnn", "SpectrogramCnn"),
    "cnn-small": ("protovox.encoders.trainable.cnn", "SmallSpectrogramCnn"),
    "gru": ("protovox.encoders.trainable.gru", "Gru"),
    "gru-paper": ("protovox.encoders.trainable.gru", "PaperGru"),
    "ligru": ("protovox.encoders.trainable.ligru", "Ligru"),
    "quaternion": ("protovox.encoders.trainable.quaternion", "QuaternionGru"),
    "sincnet": ("protovox.encoders.trainable.sincnet", "SincNet"),
}


def trainable(name: str) -> type[TrainableEncoder]:
    if name not in TRAINABLE:
        raise InputError(f"This Protovox has no trainable encoder {quoted(name)}. Upgrade Protovox.")
    module, design = TRAINABLE[name]
    return getattr(import_module(module), design)


def load_encoder(
    model: str | None = None, device: str = "auto", layers: Sequence[int] | None = None
) -> FrameEncoder:
    """Load a pretrained encoder, up to the highest of its default layers or of `layers`.

    A folder that `fit` made stands for the encoder that it used or trained.
    """
    model, where = str(model or DEFAULT_ENCODER), choose_device(device)
    if model in TRAINABLE:
        raise InputError(
            f"The {model} encoder must be trained first, on speakers that it is not judged on: run "
            f"`protovox fit OTHER_CORPUS --encoder {model} --out MODEL`, then use --encoder MODEL."
        )
    if is_model(model):
        description, tensors = read_model(model)
        if description["trained_encoder"] is not None:
            network = restore(description["trained_encoder"], tensors)
            return TrainedEncoder(network, model, where, tensors["trained_on"].tolist())
        if description["recipe"]["encoder"] is None:
            raise InputError(f"{printable(model)} was fitted on your own vectors, so it has no encoder.")
        return load_encoder(description["recipe"]["encoder"], device, layers)
    kind = read_config(model).get("model_type")
    if kind in KINDS:
        return Wav2vecEncoder(model, where, layers)
    if kind != "whisper":
        raise InputError(
            f'{model} is a "{kind}" model. Use a Whisper, wav2vec 2.0, HuBERT or WavLM checkpoint, '
            f"such as {DEFAULT_ENCODER}."
        )
    return WhisperEncoder(model, where, layers)


def lasting_name(model: str) -> str:
    """A name that finds the model from any working folder."""
    folder = Path(model).expanduser()
    return str(folder.resolve()) if folder.is_dir() else model


def restore(description: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> TrainableEncoder:
    """The trained encoder of a saved model."""
    name = description["name"]
    network = (FineTunedWhisper if name == FineTunedWhisper.name else trainable(name))(
        **description["options"]
    )
    network.load_state_dict(section(tensors, "encoder"))
    return network.eval()
