"""`protovox.pretrain`: from unlabelled audio to a small encoder."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

import protovox
from protovox.corpus.corpus import Corpus
from protovox.corpus.labelling import ReadOptions
from protovox.corpus.load import Source, load_corpus
from protovox.encoders.hardware import Device, choose_device
from protovox.encoders.load import TRAINABLE, is_trainable, trainable
from protovox.encoders.model_files import ENCODER, UNFINISHED, is_model, write_model
from protovox.encoders.trainable.gru import Gru
from protovox.errors import InputError
from protovox.fewshot.checkpoints import Checkpoint
from protovox.fewshot.cpc import GROUPS, WINDOWS, CpcTrainer
from protovox.fewshot.training import seeded
from protovox.progress import notice
from protovox.recognition.pretraining_audio import Speech, read_speech
from protovox.splits.units import training_split
from protovox.storage.atomic import StrPath, check_outputs
from protovox.terminal import Printable, note_lines, number, paragraph
from protovox.text import counted, duration, listed, printable, quoted

_EPOCHS, _LEAST_STEPS, _MOST_STEPS = 40, 200, 2000  # of a default run
_LEAST_SPEECH_S = 5
_AVERAGED, _REPORTS = 50, 10  # steps in a stated loss, and lines of progress in a run
_UNNAMED = (
    "Some of the audio names no speaker, so no score with this encoder will count as speaker-independent. "
    "For that, name the speakers in a speaker column or with --pattern."
)


@dataclass(frozen=True, repr=False)
class Pretrained(Printable):
    """What pre-training did. Its `folder` is an `encoder=` for the other functions."""

    folder: Path
    encoder: str
    clips: int
    speech_seconds: float
    speakers: int  # that are named
    steps: int
    loss: float  # on the training audio, over the last steps
    notes: list[str]

    def __repr__(self) -> str:
        source = counted(self.clips, "recording")
        source += f" with {counted(self.speakers, 'named speaker')}" if self.speakers else ""
        summary = (
            f"Pre-trained {self.encoder} for {counted(self.steps, 'step')} on "
            f"{self.speech_seconds / 60:,.1f} minutes of speech, from {source}. "
            f"The contrastive loss is {number(self.loss)}, where guessing gives {number(CpcTrainer.chance)}."
        )
        return "\n".join(
            [*paragraph(summary), *note_lines(self.notes), "", f"Encoder: {printable(self.folder)}"]
        )


def pretrain(
    audio: Source,
    *,
    out: StrPath,
    encoder: str = "gru",
    steps: int | None = None,
    device: Device = "auto",
    seed: int = 0,
    pattern: str | None = None,
    skip_bad: bool = False,
) -> Pretrained:
    """Train a small encoder on unlabelled audio by contrastive predictive coding.

    An interrupted call resumes when it is repeated, and ends with the same weights as an unbroken one.

    Args:
        audio: A manifest, a folder, a recording of any length, or a data frame or mapping of columns. Labels
            are ignored, and rows whose `split` is dev or test are left out. Name the speakers, or no score
            with this encoder will count as speaker-independent.
        out: A folder for the encoder, which is then an `encoder=` for the other functions.
        encoder: "gru", "ligru", "quaternion" or "gru-paper".
        steps: Training steps. The default grows with the amount of speech, from 200 to 2,000.
        device, seed, pattern, skip_bad: As for `fit`.

    Raises:
        InputError: For anything that the caller can fix; the message says how.
    """
    design, where, folder = _design(encoder), choose_device(device), Path(out).expanduser()
    if steps is not None and steps < 1:
        raise InputError(f"--steps must be at least 1, not {steps}.")
    check_outputs([folder / ENCODER.description, folder / ENCODER.tensors], inputs=[audio])
    if is_model(folder):
        raise InputError(f"{printable(out)} holds a model that `fit` made. Choose another --out.")
    corpus = training_split(load_corpus(audio, ReadOptions(pattern=pattern), labelled=False))
    with seeded(seed):
        speech = _read(corpus, design(), skip_bad)
    steps = steps or int(
        np.clip(round(_EPOCHS * len(speech.windows) / (GROUPS * WINDOWS), -1), _LEAST_STEPS, _MOST_STEPS)
    )
    trainer = CpcTrainer(design, speech.windows, speech.voices, steps, seed, where)
    _train(Checkpoint(trainer, folder / UNFINISHED, [protovox.__version__, encoder, speech.digest], ()))
    network = trainer.finished()
    speech.heard.add_to(network)
    used = corpus.take(np.setdiff1d(np.arange(len(corpus)), list(speech.faults)))
    notes = [*corpus.notes, *[_UNNAMED] * ("" in used.column("speaker"))]
    speakers, loss = len(used.distinct("speaker")), _loss(trainer)
    result = Pretrained(folder, encoder, len(used), speech.seconds, speakers, steps, loss, notes)
    description = {
        "protovox": protovox.__version__,
        "trained_encoder": {"name": encoder, "options": network.options},
    }
    description["pretraining"] = {
        key: each for key, each in vars(result).items() if key not in ("folder", "encoder", "notes")
    } | {"seed": seed}
    write_model(folder, description, network.state_dict(prefix="encoder."), kind=ENCODER)
    return result


def _design(name: str) -> type[Gru]:
    if is_trainable(name) and issubclass(design := trainable(name), Gru):
        return design
    recurrent = [each for each in TRAINABLE if issubclass(trainable(each), Gru)]
    raise InputError(
        f"pretrain takes a recurrent encoder, not {quoted(name)}. Choose from {listed(recurrent)}."
    )


def _read(corpus: Corpus, encoder: Gru, skip_bad: bool) -> Speech:
    if corpus.clips is None:
        raise InputError(f"{quoted(corpus.name)} has embeddings but no audio. Give the audio.")
    speech = read_speech(corpus, encoder.features, skip_bad)
    if speech.seconds < _LEAST_SPEECH_S:
        raise InputError(
            f"{quoted(corpus.name)} has {speech.seconds:.1f} s of speech in stretches of 0.15 s or more. "
            f"Pre-training needs {_LEAST_SPEECH_S} s, and gains from minutes. Add audio."
        )
    return speech


def _train(checkpoint: Checkpoint[CpcTrainer]) -> None:
    """Finish the training, with lines of progress that also reach a log file."""
    trainer, steps = checkpoint.trainer, checkpoint.trainer.schedule.steps
    told = len(trainer.losses)
    notice(
        f"Resuming after step {told:,} of {steps:,}."
        if told
        else f"Pre-training for {counted(steps, 'step')}."
    )

    def tell() -> None:
        nonlocal told
        if (done := len(trainer.losses)) < steps and done - told >= steps / _REPORTS:
            told, left = done, duration(checkpoint.seconds * checkpoint.steps_left / done)
            notice(f"Step {done:,} of {steps:,}: loss {number(_loss(trainer))}, {left} left.")

    checkpoint.finish("Pre-training", tell)


def _loss(trainer: CpcTrainer) -> float:
    return float(np.mean(trainer.losses[-_AVERAGED:]))
