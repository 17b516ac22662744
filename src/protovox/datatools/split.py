"""`protovox.split`."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from protovox.corpus.corpus import Corpus, Texts
from protovox.corpus.load import Source, load_corpus
from protovox.corpus.options import ReadOptions
from protovox.corpus.screen import screen
from protovox.corpus.write import write_manifest
from protovox.datatools.assign_folds import assign_folds
from protovox.datatools.text import split_summary
from protovox.errors import InputError
from protovox.storage.atomic import StrPath, check_outputs
from protovox.terminal import Printable
from protovox.text import quoted

_SPLITS = {2: ("train", "test"), 3: ("train", "dev", "test")}


@dataclass(frozen=True, repr=False)
class Folds(Printable):
    """A corpus with a `fold` column, numbered from 1, and for ratios also a `split` column."""

    corpus: Corpus
    column: str  # "split" or "fold"
    unit: str  # what no two folds share, such as "speaker"
    notes: tuple[str, ...]

    @property
    def table(self) -> pd.DataFrame:
        return self.corpus.table

    def save(self, out: StrPath) -> None:
        """Write the manifest, as CSV or, by its name, Parquet."""
        write_manifest(self.corpus, out)

    def __repr__(self) -> str:
        return split_summary(self.corpus, self.column, self.unit, self.notes)


def split(
    corpus: Source,
    *,
    out: StrPath | None = None,
    ratios: str | Sequence[float] | None = None,
    folds: int | None = None,
    seed: int = 0,
    encoder: str | None = None,
    device: str = "auto",
    label: str | None = None,
    pattern: str | None = None,
    label_map: Mapping[str, str] | None = None,
    classes: Sequence[str] | None = None,
    skip_bad: bool = False,
) -> Folds:
    """Divide a corpus into folds that share no speaker and no duplicate, balanced by class and sex.

    Args:
        corpus: A manifest, a folder, or a data frame or mapping of columns with `path`, `audio` or `vector`.
        out: A manifest to write. Without it, nothing is written.
        ratios: The sizes of train, dev and test, or of train and test. The default is "6:2:2".
        folds: This many folds of equal size instead, for cross-validation.
        encoder, device: To group clips by voice, which is done only where speakers are not named.
        label, pattern, label_map, classes, skip_bad: How to read the corpus.
    """
    shares = _shares(ratios, folds)
    if out is not None:
        check_outputs([out], inputs=[corpus])
    loaded = load_corpus(corpus, ReadOptions(label, pattern, label_map, classes), labelled=None)
    (screened,) = screen([loaded], skip_bad=skip_bad)
    rng = np.random.default_rng(seed)
    numbers, unit, notes = assign_folds(screened, _speakers(screened, encoder, device, rng), shares, rng)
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


def _speakers(corpus: Corpus, encoder: str | None, device: str, rng: np.random.Generator) -> Texts:
    speakers = corpus.column("speaker")
    if all(speakers):
        return speakers
    from protovox.encoders.embedder import Embedder  # torch is loaded only now
    from protovox.splits.voices import long_term_spectra, speakers_or_voices

    embedding = Embedder([corpus], encoder, device)(corpus)
    return speakers_or_voices(speakers, corpus.labels, embedding, long_term_spectra(corpus), rng)
