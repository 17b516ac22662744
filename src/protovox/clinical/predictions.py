"""A cohort model's answers, for each clip and each speaker."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from protovox.audio.non_speech import SOUNDS
from protovox.clinical.conditions import measure_conditions
from protovox.clinical.mismatch import (
    LONG,
    NO_SPEECH,
    NONE,
    Flags,
    far_longer,
    mismatch_notes,
    other_channels,
    untaught_sounds,
    warning_column,
)
from protovox.clinical.model import CohortModel
from protovox.clinical.report import breakdown_lines, figure_lines, speaker_lines
from protovox.clinical.validation import speaker_figures
from protovox.corpus.corpus import Corpus
from protovox.corpus.parts import Parts
from protovox.corpus.write import write_table
from protovox.encoders.hardware import Device
from protovox.errors import InputError
from protovox.stats.intervals import Estimate
from protovox.stats.scores import Codes, Floats, mean_by
from protovox.storage.atomic import StrPath, check_outputs, together, with_companion
from protovox.terminal import Printable, note_lines

_REMEDY = "Record new speakers as the training speakers were recorded, or fit again with such recordings."


@dataclass(frozen=True, repr=False, eq=False)
class CohortPredictions(Printable):
    """`table` has one row for each input row, in order, and `speakers` one for each named speaker."""

    table: pd.DataFrame
    speakers: pd.DataFrame
    figures: dict[str, Estimate]  # by speaker, where the clips came with labels
    by: dict[str, dict[str, Estimate]]
    notes: tuple[str, ...] = ()

    @property
    def predicted(self) -> np.ndarray:
        """Return each clip's predicted class, grade or number."""
        return self.table["predicted"].to_numpy(dtype=object)

    @property
    def probabilities(self) -> Floats:
        """Return each clip's probability of each class. Shape: (clips, classes)."""
        return self.table.filter(regex="^p_").to_numpy(dtype=float)

    def save(self, out: StrPath) -> None:
        """Write the clips' rows and, for `x.csv`, the speakers' as `x.speakers.csv`."""
        check_outputs(self.files(out))
        with together(Path(out).parent):
            for table, path in zip((self.table, self.speakers), self.files(out), strict=True):
                write_table(table, path)

    def summary(self, most_rows: int | None = 60) -> str:
        """Return the text that `predict` prints, with at most `most_rows` speakers."""
        if not len(self.speakers):
            clips = self.table.rename(columns={"path": "speaker"}).assign(clips=1)
            note = "No speaker is named, so each clip is answered alone. Add a speaker column to pool them."
            return "\n".join(
                speaker_lines(clips, most_rows or len(clips), "path") + note_lines([note, *self.notes])
            )
        lines = speaker_lines(self.speakers, most_rows or len(self.speakers))
        if self.figures:
            lines += ["", "Against the speakers' own labels:", *figure_lines(self.figures)]
        return "\n".join(lines + note_lines(self.notes) + breakdown_lines(self.by))

    def __repr__(self) -> str:
        return self.summary()

    @staticmethod
    def files(out: StrPath) -> tuple[Path, Path]:
        """Return the two files that `save` writes: the clips' and the speakers'."""
        return with_companion(out, "speakers")


def answer(
    model: CohortModel, clips: Corpus, readable: Sequence[tuple[Codes, Corpus]], device: Device, parts: Parts
) -> CohortPredictions:
    """Answer for each clip and each speaker. Each `readable` corpus comes with its rows among the `clips`."""
    predictor, speakers = model.predictor, clips.column("speaker")
    scores = np.full((len(clips), predictor.weights.shape[-1]), np.nan)
    for rows, part in readable:
        scores[rows] = model.score(part, device)
    conditions = pd.concat([measure_conditions(part).set_axis(rows) for rows, part in readable])
    flags = _flags(model.conditions, conditions.reindex(range(len(clips))))
    has_speech = np.isfinite(scores).all(axis=1) & ~flags[NO_SPEECH]
    good = np.flatnonzero(has_speech)
    table = clips.table[
        [name for name in ("path", "start", "end", "channel", "speaker") if name in clips.table]
    ]
    table = table.join(predictor.answer(scores[good], np.ones(len(good), dtype=np.intp)).set_index(good))
    if predictor.scale.classes:
        table["predicted"] = table["predicted"].astype(object).mask(flags[NO_SPEECH], NONE)
        table.loc[flags[NO_SPEECH], table.columns.str.startswith("p_")] = 1 / len(predictor.scale.classes)
    table["warning"] = warning_column(flags)
    named = good[speakers[good] != ""]

    def pool(rows: Codes) -> tuple[pd.DataFrame, dict[str, Estimate]]:
        names, who = np.unique(speakers[rows], return_inverse=True)
        counts = np.bincount(who, minlength=len(names))
        answers = predictor.answer(mean_by(who, scores[rows], len(names)), counts)
        pooled = pd.DataFrame({"speaker": names, "clips": counts}).join(answers)
        try:
            targets = mean_by(who, predictor.scale.values(clips.labels[rows])) if len(names) > 1 else None
        except InputError:  # labels are not needed, and these are not the model's
            targets = None
        if targets is None or not (predictor.scale.is_graded or np.isin(targets, (0, 1)).all()):
            return pooled, {}
        return pooled, speaker_figures(predictor.scale, targets, answers)

    by = {part: figures for part, rows in parts.items() if (figures := pool(np.intersect1d(rows, named))[1])}
    return CohortPredictions(table, *pool(named), by, tuple(mismatch_notes(flags, has_speech, _REMEDY)))


def _flags(known: pd.DataFrame, new: pd.DataFrame) -> dict[str, Flags]:
    no_speech = untaught_sounds(known, np.zeros(len(known)), new)
    if "sound" not in known and "sound" in new:  # the training clips may have been breaths, which are noise
        no_speech = (new["sound"] == SOUNDS.index("silence")).to_numpy()
    return {NO_SPEECH: no_speech, LONG: far_longer(known, new), **other_channels(known, new)}
