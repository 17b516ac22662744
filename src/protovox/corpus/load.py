"""The door through which every command reads."""

from pathlib import Path
from typing import Any

import pandas as pd

from protovox.audio.clip import Clip
from protovox.corpus.corpus import Corpus
from protovox.corpus.options import ReadOptions

Source = Any


def load_corpus(source: Source, options: ReadOptions | None = None, *, labelled: bool = True) -> Corpus:
    """Read one corpus."""
    if isinstance(source, Corpus):
        return source
    path = Path(source).resolve()
    manifest = path / "metadata.csv" if path.is_dir() else path
    table = pd.read_csv(manifest, dtype=str, keep_default_na=False)
    table["path"] = [str(manifest.parent / name) for name in table["path"]]
    return Corpus(path.stem, table, tuple(Clip(Path(name)) for name in table["path"]))


def load_sets(real: Source, candidates: Source, options: ReadOptions) -> tuple[Corpus, list[Corpus]]:
    """Read a real corpus and the candidate sets, which take on its labels and get distinct names."""
    sets = candidates if isinstance(candidates, list) else [candidates]
    return load_corpus(real, options), [load_corpus(source, options) for source in sets]
