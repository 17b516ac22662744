"""`protovox.predict`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from protovox.clinical.model import CohortModel
from protovox.clinical.predictions import CohortPredictions, answer
from protovox.clinical.report import uar_lines
from protovox.corpus.corpus import Corpus
from protovox.corpus.labels import match_names
from protovox.corpus.load import Source, load_corpus
from protovox.corpus.options import ReadOptions
from protovox.corpus.parts import parts_by
from protovox.corpus.screen import screen
from protovox.corpus.write import write_table
from protovox.errors import InputError
from protovox.fewshot.adaptation import Declined
from protovox.fewshot.held_out import uar_estimate
from protovox.recognition.model import Model
from protovox.recognition.store import load_model
from protovox.recognition.text import predictions_summary
from protovox.splits.folds import join
from protovox.stats.calibration import probabilities
from protovox.stats.intervals import Estimate
from protovox.stats.scores import Floats
from protovox.storage.atomic import StrPath, check_outputs
from protovox.terminal import Printable
from protovox.text import listed

NONE = "none of these"
_ROW = "\0row"  # a column that follows each clip through screening


@dataclass(frozen=True, repr=False, eq=False)
class Predictions(Printable):
    """One row of `table` for each input row, in order: `path`, `predicted`, and `p_CLASS` for each class."""

    table: pd.DataFrame
    classes: tuple[str, ...]
    recall: Estimate | None  # mean recall, where the clips came with the model's labels
    notes: tuple[str, ...]
    by: dict[str, Estimate]  # the same for each "column=value"

    @property
    def predicted(self) -> np.ndarray:
        return self.table["predicted"].to_numpy(dtype=object)

    @property
    def probabilities(self) -> Floats:
        """Shape: (clips, classes)."""
        return self.table[[f"p_{name}" for name in self.classes]].to_numpy(dtype=float)

    def save(self, out: StrPath) -> None:
        """Write CSV or, by its name, Parquet."""
        write_table(self.table, out)

    def summary(self, most_rows: int | None = 20) -> str:
        summary = predictions_summary(self.table, self.probabilities, self.recall, self.notes, most_rows)
        return "\n".join([summary, *uar_lines(self.by)])

    def __repr__(self) -> str:
        return self.summary()


def predict(
    model: StrPath | Model | CohortModel,
    clips: Source,
    *,
    out: StrPath | None = None,
    adapt_speaker: bool | None = None,
    none_below: float = 0.0,
    by: Sequence[str] = (),
    device: str = "auto",
    label: str | None = None,
    pattern: str | None = None,
    label_map: Mapping[str, str] | None = None,
    skip_bad: bool = False,
) -> Predictions | CohortPredictions:
    """Classify clips. They need no labels, and any that they have never affect the answers.

    Args:
        model: What `fit` returned, or its folder.
        clips: An audio file or any corpus, or a list of those.
        out: A CSV file to write. Without it, nothing is written.
        adapt_speaker: Take each speaker's own bias out, judged from all of that speaker's clips here. Clips
            without a `speaker` count as one speaker's. The default is as given to `fit`.
        none_below: Answer "none of these" for a clip less typical than this share of known clips, as in 0.05.
        by: Columns to break the score down by, where the clips have labels.
        label, pattern, label_map: How to read the clips.
        skip_bad: Give unreadable audio an empty row instead of stopping.
    """
    sources = list(clips) if isinstance(clips, list | tuple) else [clips]
    if out is not None:
        check_outputs([out], inputs=sources)
    model = load_model(model)
    _check(model, sources, none_below, adapt_speaker)
    if out is not None and isinstance(model, CohortModel):
        check_outputs(CohortPredictions.files(out), inputs=sources)
    corpora = [load_corpus(each, ReadOptions(label, pattern, label_map), labelled=False) for each in sources]
    whole, parts = _together(corpora)
    breakdown = parts_by(whole, by)
    if isinstance(model, CohortModel):
        scores = np.full((len(whole), model.predictor.weights.shape[-1]), np.nan)
        for corpus in screen(parts, skip_bad=skip_bad):
            scores[corpus.table[_ROW].to_numpy()] = model.score(corpus, device)
        answers = answer(model, whole, scores, breakdown)
        if out is not None:
            answers.save(out)
        return answers
    logits, typicality = np.full((len(whole), len(model.classes)), np.nan), np.full(len(whole), np.nan)
    for corpus in screen(parts, skip_bad=skip_bad):
        rows = corpus.table[_ROW].to_numpy()
        logits[rows], typicality[rows] = model.score(corpus, device)
    table, good = whole.table, ~np.isnan(typicality)
    speakers, notes = whole.column("speaker"), list[str]()
    if model.adapt_speaker if adapt_speaker is None else adapt_speaker:
        logits[good], notes = _adapted(model, logits[good], speakers[good])
    predicted = np.array(model.classes, dtype=object)[np.nan_to_num(logits).argmax(1)]
    columns = {name: table[name] for name in ("path", "start", "end") if name in table}
    columns["predicted"] = np.where(good, np.where(typicality < none_below, NONE, predicted), "")
    if none_below:
        columns["typicality"] = typicality
    columns |= {
        f"p_{name}": column for name, column in zip(model.classes, probabilities(logits, 1).T, strict=True)
    }
    truth = speakers if model.task == "speaker" and not label and all(speakers) else whole.column("label")
    judged = {part: rows[good[rows]] for part, rows in {"": np.arange(len(whole)), **breakdown}.items()}
    recalls = {
        part: recall
        for part, rows in judged.items()
        if len(rows) and (recall := _recall(model, truth[rows], columns["predicted"][rows], speakers[rows]))
    }
    result = Predictions(pd.DataFrame(columns), model.classes, recalls.pop("", None), tuple(notes), recalls)
    if out is not None:
        result.save(out)
    return result


def _check(model: Model | CohortModel, sources: list[Source], none_below: float, adapt: bool | None) -> None:
    if not sources:
        raise InputError("Give at least one audio file or corpus.")
    if not 0 <= none_below < 1:
        raise InputError(
            f"--none-below is a share of known clips from 0 to 1, such as 0.05, not {none_below}."
        )
    if isinstance(model, CohortModel):
        if adapt:
            raise InputError("The labels belong to the speakers, so --adapt-speaker would subtract them.")
        if none_below:
            raise InputError("A model of labels that belong to speakers has no --none-below. Leave it out.")
    elif none_below and not len(model.recogniser.held):
        raise InputError(
            "--none-below needs a model that could be tested: fit it on two or more clips of each class."
        )


def _together(corpora: list[Corpus]) -> tuple[Corpus, list[Corpus]]:
    """All rows as one corpus, and the parts to encode: one for all audio, so that files share batches."""
    table = pd.concat([corpus.table for corpus in corpora], ignore_index=True)
    table = table.fillna({name: "" for name in table if name not in ("start", "end")})
    table = table.assign(**{_ROW: np.arange(len(table))})
    whole = Corpus("clips", table, None)
    if all(corpus.embedding is None for corpus in corpora):
        clips = tuple(clip for corpus in corpora for clip in corpus.clips or ())
        return whole, [Corpus(whole.name, table.drop(columns="label", errors="ignore"), clips)]
    ends = np.cumsum([len(corpus) for corpus in corpora])
    tables = (table.iloc[end - len(corpus) : end] for corpus, end in zip(corpora, ends, strict=True))
    return whole, [replace(corpus, table=own) for corpus, own in zip(corpora, tables, strict=True)]


def _adapted(model: Model, logits: Floats, speakers: np.ndarray) -> tuple[Floats, list[str]]:
    try:
        if model.groups.unit not in ("speaker", "voice"):
            raise Declined(
                "the classes are speakers"
                if model.task == "speaker"
                else "no speakers could be held out in `fit`"
            )
        adapted, declined = model.recogniser.adapter.of_speakers(logits, speakers)
    except Declined as reason:
        return logits, [f"Declined to adapt: {reason}."]
    notes = ["Clips without a speaker were taken to be one speaker's."] if "" in speakers else []
    notes.append(f"Adapted to {len(set(speakers)) - len(declined):,} of {len(set(speakers)):,} speakers.")
    for why in dict.fromkeys(declined.values()):
        names = listed(speaker or "unnamed" for speaker in declined if declined[speaker] == why)
        notes.append(f"Declined to adapt to {names}: {why}.")
    return adapted, notes


def _recall(model: Model, labels: np.ndarray, predicted: np.ndarray, speakers: np.ndarray) -> Estimate | None:
    spellings = match_names(labels, model.classes)
    if not set(labels) <= set(spellings):
        return None
    units = join(speakers) if len(set(speakers)) > 1 else np.arange(len(labels))
    return uar_estimate(units, np.array([spellings[label] for label in labels], dtype=object), predicted)
