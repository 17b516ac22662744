"""`protovox.verify`: whether two clips have the same speaker, by a model and a measured threshold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from protovox.audio.non_speech import SHORTEST_S, other_sound
from protovox.corpus.corpus import Corpus
from protovox.corpus.load import load_corpus
from protovox.corpus.screen import screen
from protovox.encoders.hardware import Device
from protovox.encoders.pretrained.speaker import SpeakerEncoder
from protovox.errors import InputError
from protovox.fewshot.verification import LEAST_SPEAKERS, Threshold, cosines, few_speakers
from protovox.recognition.model import Model, load_clip_model
from protovox.splits.copies import find_duplicates
from protovox.stats.intervals import Estimate
from protovox.stats.scores import encode
from protovox.storage.atomic import StrPath
from protovox.terminal import Printable, number, with_interval
from protovox.text import counted, printable, quoted

_ENOUGH = f"at least {LEAST_SPEAKERS} speakers with two recordings each"


@dataclass(frozen=True, repr=False)
class Verdict(Printable):
    """Whether two clips have the same speaker."""

    same: bool
    probability: float  # of one speaker, if that was as likely as not beforehand
    score: float
    threshold: float
    error: Estimate  # the equal error rate, on speakers that the score was not fitted on
    has_model: bool = True

    def __repr__(self) -> str:
        return (
            f"{'Same speaker' if self.same else 'Different speakers'}: score {number(self.score)}, threshold "
            f"{number(self.threshold)}.\nProbability of the same speaker: {number(self.probability)}.\n"
            f"Equal error rate on new speakers: {with_interval(self.error)}."
        )


def verify(
    first: Any,
    second: Any,
    *,
    model: StrPath | Model | None = None,
    speaker_encoder: str | None = None,
    calibration: Any = None,
    rate: int | None = None,
    device: Device = "auto",
) -> Verdict:
    """Say whether two clips have the same speaker. It is a research tool, and too weak to guard anything.

    It needs either `model`, or `speaker_encoder` with `calibration`. The two speakers may be new to both.
    Silence, noise and tones raise an `InputError`.

    Args:
        first, second: Audio files, waveforms at `rate`, or corpora of one clip.
        model: From `fit` with `label="speaker"`, on speech recorded like these clips.
        speaker_encoder: A trained x-vector model of `transformers`, by name or folder.
        calibration: A corpus with speakers, recorded like these clips, which sets that model's threshold.
    """
    if model is not None and (speaker_encoder is not None or calibration is not None):
        raise InputError("Give either --model, or --speaker-encoder with --calibration, but not both.")
    clips = screen([_one_clip(each, rate) for each in (first, second)])
    for clip in clips:
        _check_speech(clip)
    if model is not None:
        score, threshold = _by_model(clips, load_clip_model(model), device)
    elif speaker_encoder is not None:
        score, threshold = _by_speaker_encoder(clips, SpeakerEncoder(speaker_encoder, device), calibration)
    else:
        raise InputError(
            "verify needs a speaker model, because two clips alone do not show how much one voice varies. "
            f"Take a corpus recorded like these clips, with {_ENOUGH}. Then either run `protovox fit CORPUS "
            "--label speaker --out MODEL` and give --model MODEL, or give a trained x-vector model as "
            "--speaker-encoder, with --calibration CORPUS."
        )
    return Verdict(
        score > threshold.score, threshold.probability(score), score, threshold.score, threshold.error
    )


def _by_model(clips: list[Corpus], model: Model, device: Device) -> tuple[float, Threshold]:
    if model.threshold is None:
        raise InputError(
            "The model cannot verify speakers. Fit one with --label speaker and a pretrained encoder, on "
            f"{_ENOUGH}."
        )
    blocks = torch.cat([torch.from_numpy(model.embeddings(clip, device).values) for clip in clips])
    return float(cosines(model.head, blocks)[0, 1]), model.threshold


def _by_speaker_encoder(
    clips: list[Corpus], encoder: SpeakerEncoder, calibration: Any
) -> tuple[float, Threshold]:
    """The plain cosine, and the threshold of equal errors on all pairs of a sample of the corpus."""
    first, second = (encoder.embed_corpus(clip)[0] for clip in clips)
    score = float(first @ second)
    if calibration is None:
        raise InputError(
            f"The clips' cosine is {number(score)}, but what that means depends on the model and the "
            f"recordings. Give a corpus recorded like these clips, with {_ENOUGH}, as --calibration."
        )
    corpus = load_corpus(calibration, labelled=False)
    threshold = None
    if len(corpus.distinct("speaker")) >= LEAST_SPEAKERS:
        corpus = corpus.take(np.flatnonzero(corpus.column("speaker") != ""))
        (corpus,) = screen([corpus.take(few_speakers(encode(corpus.column("speaker"))))])
        embeddings, speakers = encoder.embed_corpus(corpus), encode(corpus.column("speaker"))
        groups = find_duplicates(corpus)
        ones, others = np.nonzero(groups[:, None] < groups)
        threshold = Threshold.of_trials(
            (embeddings @ embeddings.T)[ones, others], speakers[ones], speakers[others]
        )
    if threshold is None:
        raise InputError(
            f"{quoted(corpus.name)} cannot set a threshold. It needs a speaker column, and {_ENOUGH}."
        )
    return score, threshold


def _check_speech(clip: Corpus) -> None:
    if clip.signal_stats is None:  # there is only an embedding
        return
    name = printable(clip.column("path")[0])
    if not clip.signal_stats["peak"][0] or clip.signal_stats["speech_seconds"][0] < SHORTEST_S:
        raise InputError(f"{name} has under {SHORTEST_S} s of sound. Use a longer clip.")
    if sound := other_sound(next(clip.waveforms())[1]):
        raise InputError(f"{name} is {sound}, not speech, so it has no speaker. Use a clip of speech.")


def _one_clip(source: Any, rate: int | None) -> Corpus:
    if isinstance(source, np.ndarray | torch.Tensor):
        source = {"audio": [source], "rate": rate}
    corpus = load_corpus(source, labelled=False)
    if len(corpus) != 1:
        raise InputError(
            f"{quoted(corpus.name)} has {counted(len(corpus), 'clip')}, but verify compares two. Give "
            "two audio files."
        )
    return corpus
