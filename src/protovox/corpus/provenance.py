"""Which real clip a candidate was made from (`source`), or is named after (`named_after`)."""

import os
import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import accumulate
from pathlib import PurePath

from protovox.audio.files import is_audio_name
from protovox.corpus.corpus import Corpus
from protovox.corpus.listing import Listing
from protovox.corpus.names import folded
from protovox.text import counted, quoted

Words = tuple[str, ...]

INHERITED = ("label", "speaker", "sentence")
_DEPTH = 4  # of the trailing parts of a path that can name a clip
_MADE_UP = re.compile(r"#\d+$")  # the name of a clip in memory
_COUNTER = re.compile(r"\D*\d*\D*")  # "001" and "anger/clip_7" come about in any corpus


class RealNames:
    """The real clips by the words in their trailing paths."""

    def __init__(self, real: Corpus) -> None:
        self._columns = {name: real.column(name).tolist() for name in INHERITED}
        self._rows: dict[str, list[int]] = {}
        for row, path in enumerate(real.column("path")):
            self._rows.setdefault(path, []).append(row)
        self._paths: dict[Words, list[str]] = {}
        self._tails = {path: _tails(path) for path in self._rows}
        for path, tails in self._tails.items():
            for words in tails:
                self._paths.setdefault(words, []).append(path)
        self._lengths = sorted({len(words) for words in self._paths})
        self._targets: dict[str, str] | None = None

    def value(self, path: str, column: str) -> str:
        """What all the real rows of this file have in a column, or ""."""
        values = {self._columns[column][row] for row in self._rows.get(path, ())}
        return values.pop() if len(values) == 1 else ""

    def named_by(self, source: str) -> str | None:
        """The real clip at this path, behind this link, or with this name alone."""
        if source in self._rows:
            return source
        if PurePath(source).is_absolute():
            self._targets = self._targets or {os.path.realpath(path): path for path in self._rows}
            if linked := self._targets.get(os.path.realpath(source)):
                return linked
        tails = _tails(source)
        for words in reversed(tails):
            if paths := self._paths.get(words):
                elsewhere = words != tails[-1] and words == tails[0] and _COUNTER.fullmatch(" ".join(words))
                if len(paths) > 1:  # such as "a.wav" beside "a.flac", or beside "A.wav"
                    paths = [path for path in paths if path.endswith(os.sep + source)]
                return paths[0] if len(paths) == 1 and not elsewhere else None
        return None

    def carried_by(self, path: str) -> tuple[str, Words] | None:
        """The one real clip whose name is in this path, and the fewest words that identify it."""
        tails = _tails(path)
        if not tails:
            return None
        words, folders = tails[-1], len(tails[-1]) - len(tails[0])
        spans = [
            (stop - length, stop)
            for stop in range(folders + 1, len(words) + 1)
            for length in self._lengths
            if length <= stop and words[stop - length : stop] in self._paths
        ]
        widest = [
            one for one in spans if not any(a <= one[0] and one[1] <= b and (a, b) != one for a, b in spans)
        ]
        found = {path for start, stop in widest for path in self._paths[words[start:stop]]}
        if len(found) != 1:
            return None
        real = found.pop()
        return real, next(tail for tail in self._tails[real] if len(self._paths[tail]) == 1)


@lru_cache(1024)  # folders repeat
def _words(text: str) -> Words:
    return tuple(re.findall(r"[^\W_]+", folded(text)))


def _tails(path: str) -> list[Words]:
    """The words of the file's name, then with those of one folder after another in front."""
    parts = re.split(r"[\\/]", path.rpartition(".")[0] if is_audio_name(path) else path)[-_DEPTH:]
    if not _words(parts[-1]) or _MADE_UP.search(path):
        return []
    return list(dict.fromkeys(accumulate(map(_words, reversed(parts)), lambda tail, folder: folder + tail)))


def resolve_sources(listing: Listing, names: RealNames) -> None:
    """Rewrite each `source` to the path of the real clip that it names."""
    written = listing.columns.get("source", [])
    beside = f"{listing.folder}{os.sep}"  # a real clip's bare name may also be that of a candidate
    found = {
        source: names.named_by(source) or names.named_by(source.removeprefix(beside))
        for source in set(written) - {""}
    }
    if written:
        listing.columns["source"] = [found.get(source) or source for source in written]
    if lost := [source for source in written if source and not found[source]]:
        listing.notes.append(
            f"The source of {counted(len(lost), 'clip')} names no single real clip, "
            f"such as {quoted(lost[0])}."
        )


def find_namesakes(listing: Listing, names: RealNames) -> list[str]:
    """For each candidate, the real clip whose name it carries, or ""."""
    labels, speakers = listing.column("label"), listing.column("speaker")
    found = {
        row: match for row, path in enumerate(listing.column("path")) if (match := names.carried_by(path))
    }
    counters = {row: match for row, match in found.items() if _COUNTER.fullmatch(" ".join(match[1]))}

    def contradicts(column: str, own: Iterable[str]) -> bool:
        pairs = (
            (value, names.value(counters[row][0], column)) for row, value in enumerate(own) if row in counters
        )
        return any(value and real and value != real for value, real in pairs)

    by_accident = contradicts("label", labels) or contradicts("speaker", speakers)
    for row, (real, words) in counters.items():
        # Two corpora that each number the clips of a class agree on every label: that is no proof.
        only_by_class = labels[row] and set(_words(labels[row])) <= set(words)
        if by_accident or (only_by_class and not (speakers[row] and names.value(real, "speaker"))):
            del found[row]
    return [found[row][0] if row in found else "" for row in range(len(listing))]
