"""`protovox.predict`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from protovox.clinical.mismatch import NO_SPEECH, NONE, Flags, warning_column
from protovox.clinical.model import CohortModel
from protovox.clinical.predictions import CohortPredictions, answer
from protovox.clinical.report import uar_lines
from protovox.corpus.corpus import Corpus, Texts, joined_table
from protovox.corpus.labelling import ReadOptions
from protovox.corpus.labels import match_names
from protovox.corpus.load import Source, load_corpus
from protovox.corpus.parts import Parts, parts_by
from protovox.corpus.screen import screen
from protovox.corpus.write import write_table
from protovox.encoders.custom import EncoderObject
from protovox.encoders.hardware import Device
from protovox.errors import InputError
from protovox.fewshot.adaptation import Declined
from protovox.fewshot.held_out import uar_estimate
from protovox.recognition.answers import ROW, Answers
from protovox.recognition.model import MOST_CLASSES_SHOWN, Model, ModelSource, load_model
from protovox.recognition.suggest import Suggestions, check_count, choose
from protovox.splits.folds import join
from protovox.stats.calibration import probabilities
from protovox.stats.intervals import Estimate
from protovox.stats.scores import Floats
from protovox.storage.atomic import StrPath, check_outputs, together, with_companion
from protovox.terminal import Printable, note_lines, number, table, with_interval
from protovox.text import listed


@dataclass(frozen=True, repr=False, eq=False)
class Predictions(Printable):
    """One row of `table` for each input row, in order: see docs/predicting.md for its columns."""

    table: pd.DataFrame
    classes: tuple[str, ...]
    recall: Estimate | None  # the UAR, where the clips came with the model's labels
    notes: tuple[str, ...]
    by: dict[str, Estimate]  # the same for each "column=value"
    suggested: Suggestions | None = None  # the clips most worth labelling, where they were asked for

    @property
    def predicted(self) -> np.ndarray:
        """Each clip's class, "none of these", or "" if it could not be read."""
        return self.table["predicted"].to_numpy(dtype=object)

    @property
    def probabilities(self) -> Floats:
        """The calibrated probabilities, in the order of `classes`. Shape: (clips, classes)."""
        return self.table[[f"p_{name}" for name in self.classes]].to_numpy(dtype=float)

    def save(self, out: StrPath) -> None:
        """Write the table as CSV or Parquet and, for `x.csv`, any suggested clips as `x.suggested.csv`."""
        if self.suggested is None:
            return write_table(self.table, out)
        check_outputs(files := self.files(out))
        with together(Path(out).parent):
            write_table(self.table, files[0])
            return self.suggested.save(files[1])

    @staticmethod
    def files(out: StrPath) -> tuple[Path, Path]:
        """Return the file of the predictions, and that of the suggested clips."""
        return with_companion(out, "suggested")

    def summary(self, most_rows: int | None = 20) -> str:
        """Return each clip's answer as text or, with more than `most_rows` clips, each answer's count."""
        answers = self.table["predicted"].replace("", "(unreadable)")
        if most_rows is not None and len(answers) > most_rows:
            counts = answers.value_counts().head(MOST_CLASSES_SHOWN)
            lines = table([["predicted", "clips"], *([name, f"{count:,}"] for name, count in counts.items())])
        else:
            extra = [name for name in ("start", "end", "typicality") if name in self.table]
            figures = np.column_stack([self.probabilities.max(1), self.table[extra].to_numpy(dtype=float)])
            cells = zip(self.table["path"], answers, figures, self.table["warning"], strict=True)
            rows = [[path, predicted, *map(number, row), warning] for path, predicted, row, warning in cells]
            rows = [["path", "predicted", "probability", *extra, "warning"], *rows]
            lines = table(rows if any(self.table["warning"]) else [row[:-1] for row in rows])
        if self.recall is not None and len(answers) > 1:
            lines += ["", f"UAR against the clips' own labels: {with_interval(self.recall)}."]
        lines += [*note_lines(self.notes), *uar_lines(self.by)]
        return "\n".join(lines + ["", repr(self.suggested)] * (self.suggested is not None))

    def __repr__(self) -> str:
        return self.summary()


def predict(
    model: ModelSource,
    clips: Source,
    *,
    out: StrPath | None = None,
    adapt_speaker: bool | None = None,
    none_below: float = 0.0,
    suggest: int = 0,
    by: Sequence[str] = (),
    encoder: EncoderObject | None = None,
    device: Device = "auto",
    label: str | None = None,
    pattern: str | None = None,
    label_map: Mapping[str, str] | None = None,
    skip_bad: bool = False,
) -> Predictions | CohortPredictions:
    """Classify clips. They need no labels, and any that they have never affect the answers.

    A clip without speech gets "none of these". One that is unlike the training clips gets a `warning`.

    Args:
        model: What `fit` returned, or its folder.
        clips: An audio file or any corpus, or a list of those.
        out: A CSV file to write. Without it, nothing is written.
        adapt_speaker: Take each speaker's own bias out, judged from all of that speaker's clips here. Clips
            without a `speaker` count as one speaker's. The default is as given to `fit`.
        none_below: Answer "none of these" for a clip less typical than this share of known clips, as in 0.05.
        suggest: Also choose so many clips to label next, as `protovox.suggest` does.
        by: Columns to break the score down by, where the clips have labels.
        encoder: The function or torch module that a saved model was fitted with, as for `load_model`.
        device, label, pattern, label_map: As for `fit`.
        skip_bad: Give unreadable audio an empty row instead of stopping.
    """
    sources = list(clips) if isinstance(clips, list | tuple) else [clips]
    model = load_model(model, encoder=encoder)
    _check(model, sources, none_below, adapt_speaker, suggest)
    if out is not None:
        files = Predictions.files(out) if suggest else [out]
        check_outputs(
            CohortPredictions.files(out) if isinstance(model, CohortModel) else files, inputs=sources
        )
    reading = ReadOptions(label, pattern, label_map)
    whole, parts = _together([load_corpus(each, reading, labelled=False) for each in sources])
    breakdown, readable = parts_by(whole, by), screen(parts, skip_bad=skip_bad)
    placed = [(part.table[ROW].to_numpy(), part) for part in readable]
    result: Predictions | CohortPredictions
    if isinstance(model, CohortModel):
        result = answer(model, whole, placed, device, breakdown)
    else:
        adapt = model.adapt_speaker if adapt_speaker is None else adapt_speaker
        answers, notes = _classify(
            model, whole, Answers.of(model, placed, len(whole), device), adapt, none_below
        )
        uars = _uars(model, whole, answers["predicted"].to_numpy(dtype=object), breakdown, label)
        known, given = match_names(whole.classes, model.classes), whole.classes
        if "" not in uars and (known or label or pattern) and (others := sorted(set(given) - set(known))):
            notes.append(f"There is no UAR, as the model has no class {listed(others)}. Rename with --map.")
        result = Predictions(answers, model.classes, uars.pop("", None), tuple(notes), uars)
        if suggest:
            result = replace(result, suggested=_suggested(model, whole, readable, suggest, device))
    if out is not None:
        result.save(out)
    return result


def _check(
    model: Model | CohortModel, sources: list[Source], none_below: float, adapt: bool | None, suggest: int
) -> None:
    if suggest:
        check_count(suggest)
    if not sources:
        raise InputError("Give at least one audio file or corpus.")
    if not 0 <= none_below < 1:
        raise InputError(f"--none-below is a share of clips from 0 to 1, such as 0.05, not {none_below}.")
    if isinstance(model, CohortModel):
        if adapt:
            raise InputError("The labels belong to the speakers, so --adapt-speaker would subtract them.")
        if none_below or suggest:
            option = "--none-below" if none_below else "--suggest"
            raise InputError(f"A model of labels that belong to speakers has no {option}. Leave it out.")
    elif none_below and not len(model.validation.held):
        raise InputError("--none-below needs a tested model: fit it on two or more clips of each class.")


def _together(corpora: list[Corpus]) -> tuple[Corpus, list[Corpus]]:
    """Return all rows as one corpus, and the parts to encode. All audio is one part, to share batches."""
    rows = joined_table(corpora)
    rows = rows.assign(**{ROW: np.arange(len(rows))})
    whole = Corpus("clips", rows, None)
    if all(corpus.embedding is None for corpus in corpora):
        clips = tuple(clip for corpus in corpora for clip in corpus.clips or ())
        return whole, [Corpus(whole.name, rows.drop(columns="label", errors="ignore"), clips)]
    ends = np.cumsum([len(corpus) for corpus in corpora])
    tables = (rows.iloc[end - len(corpus) : end] for corpus, end in zip(corpora, ends, strict=True))
    return whole, [replace(corpus, table=own) for corpus, own in zip(corpora, tables, strict=True)]


def _classify(
    model: Model, whole: Corpus, answers: Answers, adapt: bool, none_below: float
) -> tuple[pd.DataFrame, list[str]]:
    """Return the table of predictions, and the notes."""
    good, notes = answers.has_speech, answers.notes(model)
    logits = np.where(answers.flags[NO_SPEECH][:, None], 0, answers.logits)  # no class is likelier
    if adapt and good.any():
        speakers, elsewhere = whole.column("speaker")[good], answers.in_other_channel[good]
        logits[good], on_adapting = _adapted(model, logits[good], speakers, elsewhere)
        notes += on_adapting
    best, chances = np.nan_to_num(logits).argmax(1), probabilities(logits, 1)
    is_none = answers.flags[NO_SPEECH] | (answers.typicality < none_below)
    columns = {name: whole.table[name] for name in ("path", "start", "end", "channel") if name in whole.table}
    columns["predicted"] = np.where(is_none, NONE, np.where(good, np.array(model.classes, object)[best], ""))
    if none_below:
        columns["typicality"] = answers.typicality
    columns |= zip((f"p_{name}" for name in model.classes), chances.T, strict=True)
    columns["confidence"] = np.where(is_none, np.nan, chances.max(1))
    return pd.DataFrame(columns).assign(warning=warning_column(answers.flags)), notes


def _suggested(
    model: Model, whole: Corpus, readable: Sequence[Corpus], count: int, device: Device
) -> Suggestions:
    if len(readable) > 1:
        raise InputError("--suggest chooses among the embeddings of one corpus. Give only one.")
    rows = readable[0].table[ROW].to_numpy()
    found = choose(replace(readable[0], table=whole.take(rows).table.drop(columns=ROW)), count, model, device)
    return replace(found, rows=rows[found.rows])


def _adapted(model: Model, logits: Floats, speakers: Texts, elsewhere: Flags) -> tuple[Floats, list[str]]:
    try:
        if model.task == "speaker":
            raise Declined("the classes are speakers")
        if model.groups.unit not in ("speaker", "voice"):
            raise Declined("no speakers could be held out in `fit`")
        adapter = replace(model.adapter, is_robust=model.head.examples.degraded is not None)
        adapted, declined = adapter.of_speakers(logits, speakers, elsewhere)
    except Declined as reason:
        return logits, [f"Declined to adapt: {reason}."]
    notes = ["Clips without a speaker were taken to be one speaker's."] if "" in speakers else []
    notes.append(f"Adapted to {len(set(speakers)) - len(declined):,} of {len(set(speakers)):,} speakers.")
    for why in dict.fromkeys(declined.values()):
        names = listed(speaker or "unnamed" for speaker in declined if declined[speaker] == why)
        notes.append(f"Declined to adapt to {names}: {why}.")
    return adapted, notes


def _uars(model: Model, whole: Corpus, predicted: Texts, by: Parts, label: str | None) -> dict[str, Estimate]:
    """Return the UAR of all readable clips, as "", and of each part, where their labels are the model's."""
    speakers, uars = whole.column("speaker"), {}
    truth = speakers if model.task == "speaker" and not label and all(speakers) else whole.column("label")
    for part, members in {"": np.arange(len(whole)), **by}.items():
        rows = members[predicted[members] != ""]
        spellings = match_names(truth[rows], model.classes)
        if len(rows) and set(truth[rows]) <= set(spellings):
            units = join(speakers[rows]) if len(set(speakers[rows])) > 1 else np.arange(len(rows))
            labels = np.array([spellings[each] for each in truth[rows]], dtype=object)
            uars[part] = uar_estimate(units, labels, predicted[rows])
    return uars
