"""Names the candidate sets, in whichever way a user gives them."""

import os
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from protovox.corpus.corpus import Corpus
from protovox.corpus.names import STANDARD, key
from protovox.corpus.sources import Source, is_path
from protovox.errors import InputError
from protovox.text import quoted

_NAMELESS = {"metadata", "manifest", "wav", "wavs", "audio", "db"}


def name_of(source: Source, default: str) -> str:
    """Name a corpus after its path, or give the default if it has none."""
    if isinstance(source, Corpus):
        return source.name
    return _parts(source)[-1] if is_path(source) else default


def named_sets(candidates: Source) -> dict[str, Source]:
    """Give each set's source under a distinct name: the user's, or the part of its path that differs."""
    pairs: list[tuple[str | None, Source]]
    if isinstance(candidates, Mapping) and not _is_columns(candidates):
        pairs = [(str(name), source) for name, source in candidates.items()]
    else:
        pairs = [
            _given(source)
            for source in (candidates if isinstance(candidates, list | tuple) else [candidates])
        ]
    if not pairs:
        raise InputError("Give at least one candidate set.")
    given = [name for name, _ in pairs if name is not None]
    if twice := next((name for name in given if given.count(name) > 1), None):
        raise InputError(f"Two sets are called {quoted(twice)}. Give each its own name.")
    by_path = iter(_distinct([source for name, source in pairs if name is None and is_path(source)]))
    sets: dict[str, Source] = {}
    for name, source in pairs:
        if name is None:
            name = stem = next(by_path) if is_path(source) else name_of(source, "candidates")
            count = 1
            while name in sets or name in given:
                count += 1
                name = f"{stem} {count}"
        sets[name] = source
    return sets


def _is_columns(mapping: Mapping[str, Source]) -> bool:
    return any(
        STANDARD.get(key(str(name))) in ("path", "vector")
        and not is_path(values)
        and not isinstance(values, Corpus | pd.DataFrame | Mapping)
        for name, values in mapping.items()
    )


def _given(source: Source) -> tuple[str | None, Source]:
    """NAME=PATH, unless the whole is a path, as with a folder called lr=0.1."""
    if isinstance(source, str) and not os.path.exists(source):  # noqa: PTH110 (never raises)
        name, _, path = source.partition("=")
        if name and path and (os.sep not in name or os.path.exists(path)):  # noqa: PTH110
            return name, path
    return None, source


def _parts(source: str | os.PathLike[str]) -> tuple[str, ...]:
    """The parts of the path, without a last one that says nothing, such as metadata.csv."""
    path = Path(os.path.abspath(Path(source).expanduser()))  # noqa: PTH100 (a link keeps its name)
    parts = path.parts if os.path.isdir(path) else (*path.parent.parts, path.stem)  # noqa: PTH112
    return parts[:-1] if parts[-1].lower() in _NAMELESS and len(parts) > 2 else parts


def _distinct(paths: list[str | os.PathLike[str]]) -> list[str]:
    parts = [_parts(path) for path in paths]
    if len(set(parts)) < 2:
        return [own[-1] for own in parts]
    while min(map(len, parts)) > 1 and len({own[-1] for own in parts}) == 1:
        parts = [own[:-1] for own in parts]

    def shortest(own: tuple[str, ...]) -> str:
        tails = (own[-depth:] for depth in range(1, len(own)))
        unique = (
            tail for tail in tails if all(other == own or other[-len(tail) :] != tail for other in parts)
        )
        return "/".join(next(unique, own[1:]))

    return [shortest(own) for own in parts]
