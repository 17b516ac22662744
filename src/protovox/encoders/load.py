"""The encoder that a name or folder stands for."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any, TypeGuard

from torch import Tensor

from protovox.encoders.base import FrameEncoder
from protovox.encoders.custom import PREFIX, CustomEncoder, EncoderObject, ObjectName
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

# What `encoder=` takes: a model's name or folder, or the user's own function or torch module.
EncoderSource = str | PathLike[str] | EncoderObject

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


def is_trainable(source: EncoderSource | None) -> TypeGuard[str]:
    """Tell whether the source names an encoder that is trained from scratch."""
    return isinstance(source, str) and source in TRAINABLE


def trainable(name: str) -> type[TrainableEncoder]:
    if name not in TRAINABLE:
        raise InputError(f"This Protovox has no trainable encoder {quoted(name)}. Upgrade Protovox.")
    module, design = TRAINABLE[name]
    return getattr(import_module(module), design)


def load_encoder(
    source: EncoderSource | None = None, device: str = "auto", layers: Sequence[int] | None = None
) -> FrameEncoder:
    """Load a pretrained encoder, up to the highest of its default layers or of `layers`.

    A folder that `fit` made stands for the encoder that it used or trained.
    """
    where = choose_device(device)
    source = source.source if isinstance(source, ObjectName) else source
    if callable(source):
        if layers is not None and list(layers) != [0]:
            raise InputError("An encoder object has no layers to choose from. Leave out layers.")
        return CustomEncoder(source)
    if not isinstance(source, str | PathLike | None):
        raise InputError(
            f"An encoder cannot be a {type(source).__name__}. Give a model's name or folder, a function of "
            "a waveform, or a torch module."
        )
    model = str(source or DEFAULT_ENCODER)
    if model.startswith(PREFIX):
        raise InputError(
            f"The encoder {printable(model)} was a Python object, which is not stored. Embed the new clips "
            'with `protovox.embed(corpus, encoder=that_object, out="new.parquet")`, and give that file.'
        )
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


def lasting_name(source: EncoderSource) -> str:
    """Return a name by which `load_encoder` finds the encoder from any working folder."""
    if callable(source):
        return ObjectName.of(source)
    folder = Path(source).expanduser()
    if isinstance(source, str) and (source.startswith(PREFIX) or not folder.is_dir()):
        return source
    return str(folder.resolve())


def restore(description: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> TrainableEncoder:
    """The trained encoder of a saved model."""
    name = description["name"]
    network = (FineTunedWhisper if name == FineTunedWhisper.name else trainable(name))(
        **description["options"]
    )
    network.load_state_dict(section(tensors, "encoder"))
    return network.eval()
