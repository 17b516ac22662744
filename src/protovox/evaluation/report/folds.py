"""The manifests of the plausibility test, for trying one's own model on the same folds."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from protovox.corpus.write import store_audio
from protovox.evaluation.results import Assessment

_AUDIO = "folds/audio.parquet"  # of the clips that were given in memory
FOLD_FILES = ["folds/*/fold-*/train.csv", "folds/*/fold-*/test.csv", _AUDIO]


def numbered_name(number: int, name: str) -> str:
    """Name a set's files. The number keeps apart names that differ only in odd signs."""
    readable = re.sub(r"\W+", "-", name)[:40].strip("-")
    return f"{number}-{readable or 'set'}"


def fold_manifests(assessment: Assessment, out: Path) -> Iterator[tuple[Path, pd.DataFrame]]:
    """Yield each manifest's place in the output, and its rows. `role` tells real clips from candidates.

    Audio that is only in memory is first written into the folder `out`, so that the manifests can name it.
    """
    if not any(assessment.folds):
        return
    real, *sets = store_audio(assessment.corpora, out / _AUDIO, f"../../../{_AUDIO}")
    for number, (corpus, folds) in enumerate(zip(sets, assessment.folds, strict=True), 1):
        table = pd.concat([real.table.assign(role="real"), corpus.table.assign(role="candidate")])
        # A `split` of the input would contradict the file that a row is in.
        table = table.drop(columns="split", errors="ignore")
        for index, fold in enumerate(folds, 1):
            folder = Path("folds", numbered_name(number, corpus.name), f"fold-{index}")
            yield folder / "train.csv", table.iloc[np.r_[fold.train, len(real) + fold.candidates]]
            yield folder / "test.csv", table.iloc[fold.test]
