"""Reads columns from file names, as with `--pattern '{speaker}_{label}_*'`."""

import os
import re

from protovox.corpus.listing import Listing
from protovox.corpus.names import SEXES, SPLITS, STANDARD, key
from protovox.errors import InputError
from protovox.text import counted, listed, quoted

_TOKEN = re.compile(r"\{(\w+)(?::(\d{1,3}))?\}|(\*+)|(.)", re.DOTALL)
_MAX_WILDCARDS = 10


def apply_pattern(listing: Listing, pattern: str) -> list[str]:
    """Fill what the listing lacks from its paths. Give the pattern's columns, or none if it does not fit."""
    expression, names = _compile(pattern)
    paths = listing.columns["path"]
    slashed = [path.replace(os.sep, "/") for path in paths]
    matches = [expression.search(re.sub(r"\.\w+$", "", path)) or expression.search(path) for path in slashed]
    misfits = [path for path, match in zip(paths, matches, strict=True) if not match]
    if len(misfits) == len(paths) or (misfits and all(name in listing.columns for name in names)):
        return []
    if misfits:
        raise InputError(
            f"--pattern {quoted(pattern)} does not fit {counted(len(misfits), 'file')} of {listing.origin}: "
            f"{listed(misfits, 5)}. Rename those, or loosen the pattern with *."
        )
    for index, name in enumerate(names, 1):
        spellings = {"sex": SEXES, "split": SPLITS}.get(name, {})
        listing.fill(name, [spellings.get(key(match[index]), match[index]) for match in matches if match])
    listing.notes.append(f"Read {', '.join(names)} from the file names.")
    return names


def _compile(pattern: str) -> tuple[re.Pattern[str], list[str]]:
    names: list[str] = []
    parts = []
    for field, width, star, literal in _TOKEN.findall(pattern.replace("\\", "/")):
        name = STANDARD.get(key(field), field)
        name = field if name == "reference" else name  # a part of a name is no prompt recording
        if name in names:
            parts.append(rf"(?:\{names.index(name) + 1})")
        elif field:
            names.append(name)
            parts.append(f"([^/]{{{width}}})" if width else "([^/]+?)")
        else:
            parts.append("[^/]*?" if star else "[^/]" if literal == "?" else re.escape(literal))
    crowded = sum(part.endswith(("*?", "+?)")) for part in parts) > _MAX_WILDCARDS
    if not names or crowded or {r"\{", r"\}"} & set(parts) or {"path", "start", "end"} & set(names):
        raise InputError(
            f"--pattern {quoted(pattern)} must name columns in braces, as in '{{speaker}}_{{label}}_*', "
            f"with at most {_MAX_WILDCARDS} of those and stars, and not path, start or end."
        )
    return re.compile(f"(?:^|/){''.join(parts)}$"), names
