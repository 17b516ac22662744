"""Columns that the user names to hold out or to break scores down by."""

from collections.abc import Sequence

import numpy as np

from protovox.corpus.columns import find_column
from protovox.corpus.corpus import Corpus, Texts
from protovox.corpus.embeddings import Rows
from protovox.errors import InputError
from protovox.text import listed, quoted

_MOST_PARTS = 200

Parts = dict[str, Rows]


def named_column(corpus: Corpus, name: str, option: str) -> Texts:
    """Give the column that the user named for an option, or raise an `InputError` that lists the others."""
    found = find_column(corpus.table, name)
    if found is None:
        raise InputError(
            f"{quoted(corpus.name)} has no column {quoted(name)} for {option}. "
            f"It has {listed(corpus.table, 40)}."
        )
    return corpus.table[found].astype(str).to_numpy(dtype=object)


def site_column(corpus: Corpus, name: str | None) -> Texts:
    """Give the column of --group, which is all "" if none was named."""
    if name is None:
        return np.full(len(corpus), "", dtype=object)
    sites = named_column(corpus, name, "--group")
    if "" in sites or len(set(sites)) < 2:
        raise InputError(f"--group needs {quoted(name)} filled in for every clip, with at least two values.")
    return sites


def parts_by(corpus: Corpus, names: Sequence[str] | str) -> Parts:
    """Find the rows of each "column=value" for --by."""
    parts: Parts = {}
    for name in [names] if isinstance(names, str) else names:
        values = named_column(corpus, name, "--by")
        if len(distinct := sorted(set(values))) > _MOST_PARTS:
            raise InputError(
                f"{quoted(name)} has {len(distinct):,} values, but --by takes at most {_MOST_PARTS}."
            )
        parts |= {f"{name}={value}": np.flatnonzero(values == value) for value in distinct}
    return parts
