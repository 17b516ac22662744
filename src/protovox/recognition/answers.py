"""A model's logits for clips, and the reasons to distrust each answer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from protovox.audio.non_speech import SOUNDS
from protovox.clinical.conditions import measure_conditions
from protovox.clinical.mismatch import (
    CHANNELS,
    LONG,
    NO_SPEECH,
    UNFAMILIAR,
    Flags,
    far_longer,
    mismatch_notes,
    other_channels,
    untaught_sounds,
)
from protovox.corpus.corpus import Corpus
from protovox.corpus.embeddings import Rows
from protovox.encoders.hardware import Device
from protovox.fewshot.unfamiliar import (
    CLEAN_BELOW,
    DEGRADED_ABOVE,
    Degradation,
    far_from_prototypes,
    near_examples,
)
from protovox.recognition.model import Model
from protovox.stats.scores import Floats

ROW = "\0row"  # a column that follows each clip through screening
_ADAPT = "Adapt the model to such audio with `protovox fit CORPUS --target AUDIO`, or label some of it."
_LABEL = "Label some of these clips, and add them with `protovox fit --add-to`."


@dataclass(frozen=True)
class Answers:
    """A row for each clip. The numbers of a clip that could not be read are NaN."""

    logits: Floats  # calibrated
    typicality: Floats
    flags: dict[str, Flags]  # by the code of each warning

    @classmethod
    def of(cls, model: Model, parts: Sequence[tuple[Rows, Corpus]], clips: int, device: Device) -> "Answers":
        """Score so many clips. Each part is a screened corpus, with the rows that its clips belong in."""
        flags = {code: np.zeros(clips, bool) for code in (NO_SPEECH, LONG, *CHANNELS, UNFAMILIAR)}
        whole = cls(np.full((clips, len(model.classes)), np.nan), np.full(clips, np.nan), flags)
        for rows, part in parts:
            whole.logits[rows], whole.typicality[rows], found = _judge(model, part, device)
            for code, own in found.items():
                flags[code][rows] = own
        return whole

    @property
    def has_speech(self) -> Flags:
        """Tell which clips could be read, and are speech or another sound that the model was taught."""
        return ~np.isnan(self.typicality) & ~self.flags[NO_SPEECH]

    @property
    def in_other_channel(self) -> Flags:
        """Tell which clips seem to have been recorded unlike the training clips."""
        return np.any([self.flags[code] for code in (*CHANNELS, UNFAMILIAR)], axis=0)

    def notes(self, model: Model) -> list[str]:
        """Say so, with the remedy, if most clips have a warning."""
        can_adapt = model.recipe.encoder is not None and model.target is None
        return mismatch_notes(self.flags, self.has_speech, _ADAPT if can_adapt else _LABEL)


def _judge(model: Model, clips: Corpus, device: Device) -> tuple[Floats, Floats, dict[str, Flags]]:
    head, new = model.head, measure_conditions(clips)
    known = model.conditions.reindex(range(len(head.examples)))
    no_speech = untaught_sounds(known, head.examples.labels, new).copy()
    if model.recipe.in_context and "sound" in new:  # a long fricative is steady noise
        no_speech &= (new["sound"] == SOUNDS.index("silence")).to_numpy()
    is_unmeasured = "sound" not in known or known["sound"].isna().any()
    degradation, degraded = Degradation.fit(head.examples), np.full(len(clips), np.nan)

    def watched() -> Iterator[Tensor]:
        done = 0
        for piece in _pieces(model, clips, device):
            rows, done = slice(done, done + len(piece)), done + len(piece)
            if degradation is not None:
                degraded[rows] = degradation(piece)
            if is_unmeasured and no_speech[rows].any():  # only the embeddings show what was taught
                no_speech[rows] &= ~near_examples(head, piece)
            yield piece

    logits, likeness = head.score(watched())
    is_remedied = model.transposition is not None and model.transposition.suffices
    flags = {} if is_remedied or model.recipe.in_context else other_channels(known, new)
    if model.transposition is None:  # mapped embeddings seem clean, however much they have lost
        for code in flags.keys() - {"bandwidth"}:  # a new microphone has its own floor, which does no harm
            flags[code] = flags[code] & ~(degraded < CLEAN_BELOW)
    flags["channel"] = (degraded > DEGRADED_ABOVE) & ~np.any([np.isnan(degraded), *flags.values()], axis=0)
    flags[UNFAMILIAR] = far_from_prototypes(model.validation.held, likeness)
    flags[LONG] = far_longer(known, new) & (model.task != "speaker")  # a voice is the same at any length
    return *model.validation.calibrate(logits, likeness), flags | {NO_SPEECH: no_speech}


def _pieces(model: Model, clips: Corpus, device: Device) -> Iterator[Tensor]:
    return (torch.from_numpy(piece.values) for _, piece in model.embeddings(clips, device).blocks())
