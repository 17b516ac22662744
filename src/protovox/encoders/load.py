"""The encoder that a name or folder stands for."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, TypeGuard

from torch import Tensor

from protovox.encoders.base import FrameEncoder
from protovox.encoders.custom import PREFIX, CustomEncoder, EncoderObject, ObjectName
from protovox.encoders.hardware import Device, choose_device
from protovox.encoders.model_files import ENCODER, MODEL, UNFINISHED, is_model, read_model, section
from protovox.encoders.pretrained.checkpoint import read_config
from protovox.encoders.trainable.base import TrainableEncoder
from protovox.encoders.trainable.heard import BUFFER, Heard
from protovox.encoders.trainable.trained import TrainedEncoder
from protovox.errors import InputError
from protovox.text import printable, quoted

# What `encoder=` takes: a model's name or folder, or the user's own function or torch module.
EncoderSource = str | PathLike[str] | EncoderObject

DEFAULT_ENCODER = "openai/whisper-base"

# To add an encoder, write its class and name it here. It is imported only when it is used. A pretrained one
# is a `FrameEncoder` that is made from (model, device, layers), under the `model_type` of its `config.json`.
PRETRAINED = {
    "whisper": "whisper:WhisperEncoder",
    **dict.fromkeys(["wav2vec2", "hubert", "wavlm"], "wav2vec:Wav2vecEncoder"),
}
TRAINABLE = {
    "cnn": "cnn:SpectrogramCnn",
    "cnn-small": "cnn:SmallSpectrogramCnn",
    "gru": "gru:Gru",
    "gru-paper": "gru:PaperGru",
    "ligru": "ligru:Ligru",
    "quaternion": "quaternion:QuaternionGru",
    "sincnet": "sincnet:SincNet",
}
_RESTORABLE = TRAINABLE | {"fine-tuned": "fine_tuned:FineTunedWhisper"}


def is_trainable(source: EncoderSource | None) -> TypeGuard[str]:
    """Tell whether the source names an encoder that is trained from scratch."""
    return isinstance(source, str) and source in TRAINABLE


def trainable(name: str) -> type[TrainableEncoder]:
    """Return the class of the trainable encoder with this name."""
    if name not in _RESTORABLE:
        raise InputError(f"This Protovox has no trainable encoder {quoted(name)}. Upgrade Protovox.")
    return resolve_name(f"protovox.encoders.trainable.{_RESTORABLE[name]}")


def load_encoder(
    source: EncoderSource | None = None, device: Device = "auto", layers: Sequence[int] | None = None
) -> FrameEncoder:
    """Load a pretrained encoder, up to the highest of its default layers or of `layers`.

    A folder that `fit` or `pretrain` made stands for the encoder that it used or trained.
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
    if is_model(model, ENCODER):
        description, tensors = read_model(model, ENCODER)
        return TrainedEncoder(restore(description["trained_encoder"], tensors), model, where)
    if is_model(model):
        description, tensors = read_model(model)
        if description["trained_encoder"] is not None:
            network = restore(description["trained_encoder"], tensors)
            return TrainedEncoder(network, model, where, tensors["trained_on"].tolist())
        if description["recipe"]["encoder"] is None:
            raise InputError(f"{printable(model)} was fitted on your own embeddings, so it has no encoder.")
        return load_encoder(description["recipe"]["encoder"], device, layers)
    if Path(model, UNFINISHED).expanduser().is_dir():
        raise InputError(f"{printable(model)} is not finished. Run the same `protovox pretrain` to resume.")
    kind = read_config(model).get("model_type")
    if kind not in PRETRAINED:
        raise InputError(
            f'{model} is a "{kind}" model. Use a Whisper, wav2vec 2.0, HuBERT or WavLM checkpoint, '
            f"such as {DEFAULT_ENCODER}."
        )
    return resolve_name(f"protovox.encoders.pretrained.{PRETRAINED[kind]}")(model, where, layers)


def heard_by(settings: Mapping[str, Any]) -> Heard | None:
    """Return what was heard by the encoder that has these settings, if `pretrain` began its training."""
    if not settings.get("pretrained"):
        return None
    with suppress(InputError):  # stored embeddings can outlast their encoder
        if any(is_model(settings["encoder"], kind) for kind in (ENCODER, MODEL)):
            encoder = load_encoder(settings["encoder"], "cpu")
            if isinstance(encoder, TrainedEncoder) and encoder.settings["weights"] == settings["weights"]:
                return encoder.heard
    return Heard()


def lasting_name(source: EncoderSource) -> str:
    """Return a name by which `load_encoder` finds the encoder from any working folder."""
    if callable(source):
        return ObjectName.of(source)
    folder = Path(source).expanduser()
    if isinstance(source, str) and (source.startswith(PREFIX) or not folder.is_dir()):
        return source
    return str(folder.resolve())


def restore(description: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> TrainableEncoder:
    """Rebuild the trained encoder of a saved model."""
    network = trainable(description["name"])(**description["options"])
    weights = section(tensors, "encoder")
    if BUFFER in weights:
        network.register_buffer(BUFFER, weights[BUFFER])
    network.load_state_dict(weights)
    return network.eval()
