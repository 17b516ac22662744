"""`protovox.verify`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from protovox.corpus.corpus import Corpus
from protovox.corpus.load import load_corpus
from protovox.corpus.screen import screen
from protovox.encoders.recipe import spectra_of_parts
from protovox.errors import InputError
from protovox.fewshot.verification import LEAST_SPEAKERS, Threshold, closeness, cosines
from protovox.recognition.model import Model, load_clip_model
from protovox.recognition.text import verdict_summary
from protovox.stats.intervals import Estimate
from protovox.storage.atomic import StrPath
from protovox.terminal import Printable
from protovox.text import counted, printable, quoted

# From benchmarks/fewshot_speakers.py: fitted on EmoDB and the digits; the error is that on RAVDESS.
GENERAL = Threshold(3.910, 0.658, Estimate(0.335, 0.307, 0.364))
_SHORTEST_S = 0.2


@dataclass(frozen=True, repr=False)
class Verdict(Printable):
    """Whether two clips have one speaker."""

    same: bool
    probability: float  # of one speaker, if that was as likely as not beforehand
    score: float
    threshold: float
    error: Estimate  # how often the threshold erred, on speakers that it was not fitted on
    has_model: bool

    def __repr__(self) -> str:
        return verdict_summary(**vars(self))


def verify(
    first: Any,
    second: Any,
    *,
    model: StrPath | Model | None = None,
    rate: int | None = None,
    device: str = "auto",
) -> Verdict:
    """Say whether two clips have the same speaker. It is a research tool, and too weak to guard anything.

    Args:
        first, second: Audio files, waveforms at `rate`, or corpora of one clip.
        model: From `fit` with `label="speaker"`, on speech recorded like these clips. The two speakers need
            not be among its own. Without it, the answer is rough.
    """
    fitted = None if model is None else load_clip_model(model)
    threshold = GENERAL if fitted is None else fitted.threshold
    if threshold is None:
        raise InputError(
            "The model cannot verify speakers. Fit one with --label speaker and a pretrained encoder, "
            "on at least "
            f"{LEAST_SPEAKERS} speakers with two recordings each."
        )
    clips = screen([_one_clip(each, rate) for each in (first, second)])
    for clip in clips:
        if clip.signal_stats is not None and (
            not clip.signal_stats["peak"][0] or clip.signal_stats["speech_seconds"][0] < _SHORTEST_S
        ):
            raise InputError(
                f"{printable(clip.column('path')[0])} has under {_SHORTEST_S} s of sound. Use a longer clip."
            )
    if fitted is None:
        if any(clip.clips is None for clip in clips):
            raise InputError("Without a model, verify needs audio, not vectors.")
        score = closeness(torch.stack([spectra_of_parts(next(clip.waveforms())[1]) for clip in clips]))
    else:
        blocks = torch.cat([torch.from_numpy(fitted.embeddings(clip, device).values) for clip in clips])
        score = float(cosines(fitted.head, blocks)[0, 1])
    return Verdict(
        score > threshold.score,
        threshold.probability(score),
        score,
        threshold.score,
        threshold.error,
        fitted is not None,
    )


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
