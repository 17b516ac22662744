"""`protovox.split`: speaker-independent folds of a whole corpus."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from protovox.corpus.corpus import Corpus, Texts
from protovox.corpus.labelling import ReadOptions
from protovox.corpus.load import Source, load_corpus
from protovox.corpus.screen import screen
from protovox.corpus.write import write_manifest
from protovox.datatools.counts import corpus_notes, count_lines, counts
from protovox.errors import InputError
from protovox.splits.folds import balanced_folds
from protovox.splits.units import VOICES_NOTE, Groups, unit_names, widest_unit
from protovox.stats.scores import Codes, encode
from protovox.storage.atomic import StrPath, check_outputs
from protovox.terminal import Printable, paragraph
from protovox.text import counted, listed, quoted

if TYPE_CHECKING:
    from protovox.encoders.hardware import Device
    from protovox.encoders.load import EncoderSource

_SPLITS = {2: ("train", "test"), 3: ("train", "dev", "test")}
_TRIES = 20  # random assignments, of which the most even is kept; one suffices for 200 speakers or more


@dataclass(frozen=True, repr=False)
class Folds(Printable):
    """A corpus with a `fold` column, numbered from 1, and for ratios also a `split` column."""

    corpus: Corpus
    column: str  # "split" or "fold"
    unit: str  # what no two folds share, such as "speaker"; "voice" is only an estimated group
    notes: tuple[str, ...]

    @property
    def table(self) -> pd.DataFrame:
        """Return the manifest as a data frame."""
        return self.corpus.table

    def save(self, out: StrPath) -> None:
        """Write the manifest as CSV or, if the name ends in .parquet, as Parquet."""
        write_manifest(self.corpus, out)

    def __repr__(self) -> str:
        corpus, column = self.corpus, self.column
        folds = self.table.sort_values("fold", key=lambda numbers: numbers.astype(int))[column].unique()
        shared = "may share speakers" if self.unit == "voice" else f"share no {self.unit}"
        size = f"{counted(len(corpus), 'clip')} in {len(folds)} folds that {shared}"
        lines = paragraph(f"{corpus.name}: {size}.") + corpus_notes(corpus, self.notes)
        lines += ["", *count_lines(counts(corpus, column).loc[folds], column)]
        for name, heading in (("label", "class"), ("sex", "sex")):
            if any(corpus.column(name)) and len(folds) <= 10:
                clips = pd.crosstab(self.table[name], self.table[column])[folds]
                lines += ["", *count_lines(clips.rename(index={"": "(none)"}), f"clips by {heading}")]
        return "\n".join(lines)


def split(
    corpus: Source,
    *,
    out: StrPath | None = None,
    ratios: str | Sequence[float] | None = None,
    folds: int | None = None,
    seed: int = 0,
    encoder: "EncoderSource | None" = None,
    device: "Device" = "auto",
    label: str | None = None,
    pattern: str | None = None,
    label_map: Mapping[str, str] | None = None,
    classes: Sequence[str] | None = None,
    skip_bad: bool = False,
) -> Folds:
    """Divide a corpus into folds that share no speaker and no duplicate, balanced by class and sex.

    Clips without a speaker are grouped by how they sound, so their folds may still share speakers.

    Args:
        corpus: A manifest, a folder, or a data frame or mapping of columns with `path`, `audio` or `vector`.
        out: The manifest to write. Without it, nothing is written.
        ratios: The sizes of train, dev and test, or of train and test. The default is "6:2:2".
        folds: Make this many folds of equal size instead, for cross-validation.
        seed: The same seed gives the same folds.
        encoder, device: As for `embed`. They are used only to group clips by voice if speakers are not named.
        label, pattern: The column that holds the classes, and a pattern that reads columns from file names.
        label_map, classes: Labels to rename, and the classes to keep after renaming.
        skip_bad: Leave out clips that cannot be read, instead of stopping.
    """
    shares = _shares(ratios, folds)
    if out is not None:
        check_outputs([out], inputs=[corpus])
    loaded = load_corpus(corpus, ReadOptions(label, pattern, label_map, classes), labelled=None)
    (screened,) = screen([loaded], skip_bad=skip_bad)
    rng = np.random.default_rng(seed)
    numbers, unit, notes = _assign_folds(screened, _speakers(screened, encoder, device, rng), shares, rng)
    columns = {"fold": (numbers + 1).astype(str)}
    if folds is None:
        columns["split"] = np.array(_SPLITS[len(shares)])[numbers]
    table = screened.table
    earlier = {f"original_{name}": table[name] for name in columns if name in table}
    table = table.assign(**{name: old for name, old in earlier.items() if name not in table}, **columns)
    result = Folds(replace(screened, table=table), "fold" if folds else "split", unit, notes)
    if out is not None:
        result.save(out)
    return result


def _shares(ratios: str | Sequence[float] | None, folds: int | None) -> list[float]:
    if folds is not None:
        if ratios is not None or not 2 <= folds <= 1000:
            raise InputError("Give either --ratios, such as 6:2:2, or --folds from 2 to 1000.")
        return [1.0] * folds
    parts = re.split("[:/,]", ratios) if isinstance(ratios, str) else (6, 2, 2) if ratios is None else ratios
    try:
        shares = [float(part) for part in parts]
    except ValueError:
        shares = []
    if len(shares) not in _SPLITS or not all(0 < share < math.inf for share in shares):
        raise InputError(f"--ratios takes two or three numbers above 0, as in 6:2:2, not {quoted(ratios)}.")
    return shares


def _speakers(
    corpus: Corpus, encoder: "EncoderSource | None", device: "Device", rng: np.random.Generator
) -> Texts:
    speakers = corpus.column("speaker")
    if all(speakers):
        return speakers
    from protovox.encoders.embedder import Embedder  # torch is loaded only now
    from protovox.splits.voices import long_term_spectra, speakers_or_voices

    embedding = Embedder([corpus], encoder, device)(corpus)
    return speakers_or_voices(speakers, corpus.labels, embedding, long_term_spectra(corpus), rng)


def _assign_folds(
    corpus: Corpus, speakers: Texts, shares: Sequence[float], rng: np.random.Generator
) -> tuple[Codes, str, tuple[str, ...]]:
    """Each row's fold from 0, what no two folds share, and notes. `speakers` may be groups of like voices."""
    groups, notes = _unit(corpus, speakers, len(shares))
    count = groups.codes.max() + 1
    named = len(corpus) if groups.unit == "clip" else len(set(unit_names(corpus, groups.unit, speakers)))
    if joined := named - count:
        notes.append(f"Duplicates stay in one fold, which ties {counted(joined, groups.noun)} to others.")
    _check_sizes(corpus.labels, groups, len(shares))
    strata = [encode(corpus.labels), encode(corpus.column("sex"))]
    tries = [balanced_folds(groups.codes, strata, shares, rng) for _ in range(_TRIES if count < 200 else 1)]
    folds = min(tries, key=lambda folds: _unevenness(folds, strata, shares))
    if len(gaps := groups.spread(corpus.labels).index[(_clips_by_fold(strata[0], folds) == 0).any(axis=1)]):
        notes.append(f"Some fold has no clip of class {listed(gaps)}: too few {groups.noun}s have it.")
    return folds, groups.unit, tuple(notes)


def _unit(corpus: Corpus, speakers: Texts, folds: int) -> tuple[Groups, list[str]]:
    """Speakers, unless they are the classes, or there are just one or two."""
    if np.array_equal(speakers, corpus.labels):
        reason = "The speakers are the classes, so each is in every fold."
    elif (count := len(set(speakers))) < min(folds, 3):
        noun = "speaker" if all(corpus.column("speaker")) else "voice group"
        reason = f"With {counted(count, noun)}, results on these folds hold for no other voices."
    else:
        groups = widest_unit(corpus, ["speaker", "voice"], lambda _: True, speakers)
        return groups, [VOICES_NOTE] * (groups.unit == "voice")

    def enough(groups: Groups) -> bool:
        return groups.spread(corpus.labels).min() >= (2 if groups.unit == "video" else folds)

    return widest_unit(corpus, ["video", "sentence", "recording"], enough), [reason]


def _check_sizes(labels: Texts, groups: Groups, folds: int) -> None:
    if (count := groups.codes.max() + 1) < folds:
        raise InputError(
            f"{folds} folds need {folds} {groups.noun}s that share no duplicates, but there are {count}. "
            "Use fewer --folds or --ratios; `protovox inspect` lists any duplicates."
        )
    spread = groups.spread(labels)
    small = [
        f"{quoted(name)} has {counted(int((labels == name).sum()), 'clip')}"
        + f" from {counted(units, groups.noun)}" * (groups.unit != "clip")
        for name, units in spread[spread < folds].head(12).items()
    ]
    if small:
        raise InputError(
            f"{folds} folds need each class from {folds} {groups.noun}s, but class {', '.join(small)}. "
            "Add clips, use fewer --folds or --ratios, or name the other classes with --classes."
        )


def _clips_by_fold(values: Codes, folds: Codes) -> Codes:
    """Shape: (values, folds)."""
    size = folds.max() + 1
    return np.bincount(values * size + folds, minlength=(values.max() + 1) * size).reshape(-1, size)


def _unevenness(folds: Codes, strata: Sequence[Codes], shares: Sequence[float]) -> tuple[int, float]:
    """How many classes and sexes some fold lacks, and then how far the folds are from their shares."""
    target = np.asarray(shares) / np.sum(shares)
    clips = np.concatenate([_clips_by_fold(stratum, folds) for stratum in strata])
    excess = clips / clips.sum(axis=1, keepdims=True) - target
    return int((clips == 0).sum()), float((excess**2 / target).sum())
