"""Links a candidate to real clips: its `source`, its `reference`, and the clip that it is named after."""

import os
import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import accumulate
from pathlib import PurePath

from protovox.audio.files import is_audio_name
from protovox.corpus.aliases import is_prose, mostly
from protovox.corpus.corpus import Corpus
from protovox.corpus.labels import match_names
from protovox.corpus.listing import Listing
from protovox.corpus.names import folded, key
from protovox.corpus.paths import ClipNames, PathFinder
from protovox.text import counted, listed, quoted

Words = tuple[str, ...]

INHERITED = ("label", "speaker", "sentence", "text")
_DEPTH = 4  # of the trailing parts of a path that can name a clip
_MOST_ORIGINS = 30  # with more values than this, a `source` column is taken for the ids of recordings
_NO_REFERENCE = {"-", "na", "n/a", "nan", "none", "null"}
_MADE_UP = re.compile(r"#\d+$")  # the name of a clip in memory
_COUNTER = re.compile(r"\D*\d*\D*")  # "001" and "anger/clip_7" come about in any corpus
_DIGITS_OF_AN_ID = 5  # without leading zeros; few folders count that far
_DIGITS_OF_A_COMPOUND_ID = 9  # as in LibriSpeech's "19-198-0001"
_DIGITS_AFTER_A_LETTER = 6  # make an id of it, as in VCTK's "p225_001"
_COMMON_WORD = re.compile(
    r"(audio|wave?|clip|sample|file|sound|speech|voice|speaker|spk|utt|utterance|sent|sentence|line|text"
    r"|rec|recording|take|track|seg|segment|chunk|part|item|example|id|idx|no|out|output|gen|generated"
    r"|train|dev|val|test|eval|data|set|batch)s?"
)


class RealNames:
    """An index of the real clips by the words at the end of their paths."""

    def __init__(self, real: Corpus) -> None:
        self._columns = {name: real.column(name).tolist() for name in INHERITED}
        self._rows: dict[str, list[int]] = {}
        for row, path in enumerate(real.column("path")):
            self._rows.setdefault(path, []).append(row)
        self._paths: dict[Words, list[str]] = {}
        for path in self._rows:
            for words in _tails(path):
                self._paths.setdefault(words, []).append(path)
        self._lengths = sorted({len(words) for words in self._paths})
        self._targets: dict[str, str] | None = None

    def value(self, path: str, column: str) -> str:
        """Give the value that all real rows of this file share in a column, or ""."""
        values = {self._columns[column][row] for row in self._rows.get(path, ())}
        return values.pop() if len(values) == 1 else ""

    def named_by(self, source: str) -> str | None:
        """Find the real clip at this path, behind this link, or with this name alone."""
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
        """Find the one real clip whose name is in this path, with the words that the two share."""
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
        return found.pop(), max((words[start:stop] for start, stop in widest), key=len)


@lru_cache(1024)  # folders repeat
def _words(text: str) -> Words:
    return tuple(re.findall(r"[^\W_]+", folded(text)))


def _tails(path: str) -> list[Words]:
    """The words of the file's name, then with those of one folder after another in front."""
    parts = re.split(r"[\\/]", path.rpartition(".")[0] if is_audio_name(path) else path)[-_DEPTH:]
    if not _words(parts[-1]) or _MADE_UP.search(path):
        return []
    return list(dict.fromkeys(accumulate(map(_words, reversed(parts)), lambda tail, folder: folder + tail)))


def resolve_links(listing: Listing, names: RealNames | None = None) -> None:
    """Rewrite each `source` and `reference` to the path of the clip that it names.

    `names` are the real clips, if the listing is a candidate set. A column that turns out to hold something
    else, such as "youtube" or a reference transcript, is set aside.
    """
    if any(listing.column("source")):
        _resolve_sources(listing, names)
    if any(listing.column("reference")):
        _resolve_references(listing, names)


def _real_clips(listing: Listing, written: Iterable[str], names: RealNames | None) -> dict[str, str]:
    beside = f"{listing.folder}{os.sep}"  # a real clip's bare name may also be that of a candidate
    return {
        name: path
        for name in set(written) - {""}
        if names and (path := names.named_by(name) or names.named_by(name.removeprefix(beside)))
    }


def _resolve_sources(listing: Listing, names: RealNames | None) -> None:
    written = listing.columns["source"]
    found = _real_clips(listing, written, names)
    if not found and _are_origins(listing, set(written) - {""}):
        listing.set_aside("source", f"holds values such as {quoted(max(written))}, which name no clip")
        return
    listing.columns["source"] = [found.get(source, source) for source in written]
    if names and (lost := [source for source in written if source and source not in found]):
        listing.notes.append(
            f"The source of {counted(len(lost), 'clip')} names no single real clip, "
            f"such as {quoted(lost[0])}."
        )


def _are_origins(listing: Listing, sources: set[str]) -> bool:
    """Whether they are collections or systems, such as "youtube" or "vox2", and not recordings' ids."""
    if any(is_audio_name(source) or _MADE_UP.search(source) for source in sources):
        return False
    if len(sources) > _MOST_ORIGINS or any(map(ClipNames(listing.column("path")).find, sources)):
        return False
    rows = {row for row in zip(*map(listing.column, ("source", "speaker", "label")), strict=True) if row[0]}
    is_mixed = len(rows) > len(sources) or len(listing) > _MOST_ORIGINS * len(sources)
    return is_mixed or not any(re.search(r"\d", source) for source in sources)


def _resolve_references(listing: Listing, names: RealNames | None) -> None:
    written = ["" if name.lower() in _NO_REFERENCE else name for name in listing.columns["reference"]]
    finder, found = PathFinder(listing.folder), {}
    if mostly(is_audio_name, written) or not mostly(is_prose, written):
        found = {name: path for name in set(written) if (path := finder.audio(name))}
        if rest := set(written) - found.keys() - {""}:
            clips = ClipNames(set(listing.column("path")))
            found |= {name: paths[0] for name in rest if len(paths := clips.find(name)) == 1 and not names}
            found |= _real_clips(listing, rest, names)
    if any(written) and not mostly(lambda name: name in found or is_audio_name(name), written):
        listing.set_aside("reference", "names no prompt recordings")
        return
    listing.columns["reference"] = [name and (found.get(name) or finder.locate(name)) for name in written]
    if lost := [name for name in written if name and name not in found]:
        listing.notes.append(
            f"The reference of {counted(len(lost), 'clip')} is missing: {listed(sorted(set(lost)), 1)}."
        )


def find_namesakes(listing: Listing, names: RealNames) -> list[str]:
    """Give, for each candidate, the real clip whose name it carries, or "".

    A bare counter, such as `00.wav` or `anger/sample_7.wav`, comes about in any folder. It names a real clip
    only if both have the same text.
    """
    paths, texts = listing.column("path"), listing.column("text")
    found = {row: match for row, path in enumerate(paths) if (match := names.carried_by(path))}
    bare = {row for row, (real, words) in found.items() if _is_bare(words, names.value(real, "label"))}
    weak = bare | {row for row, (_, words) in found.items() if _COUNTER.fullmatch(" ".join(words))}

    def contradicts(column: str) -> bool:
        own = listing.column(column)
        pairs = {(own[row], names.value(found[row][0], column)) for row in weak}
        return any(value and real and not match_names([value], [real]) for value, real in pairs)

    if contradicts("label") or contradicts("speaker"):
        ignored = weak
    else:
        ignored = {
            row
            for row in bare
            if not texts[row] or key(texts[row]) != key(names.value(found[row][0], "text"))
        }
    if ignored:
        listing.notes.append(
            f"Took nothing from the names of {counted(len(ignored), 'clip')} that are only numbered like "
            f"real ones, such as {quoted(PurePath(paths[min(ignored)]).name)}. If they do belong together, "
            "give their labels, speakers or texts in a manifest."
        )
    return [found[row][0] if row in found and row not in ignored else "" for row in range(len(listing))]


def _is_bare(words: Words, label: str) -> bool:
    """Whether a name has nothing but small numbers, its class, and words that anyone might use."""
    name = " ".join(word for word in words if word not in _words(label))
    numbers = re.findall(r"\d+", name)
    is_large = any(len(number.lstrip("0")) >= _DIGITS_OF_AN_ID for number in numbers)
    is_compound = len(numbers) > 1 and len("".join(numbers)) >= _DIGITS_OF_A_COMPOUND_ID
    is_short = len("".join(numbers)) < _DIGITS_AFTER_A_LETTER
    return not (is_large or is_compound) and all(
        _COMMON_WORD.fullmatch(word) or (len(word) == 1 and is_short)
        for word in re.findall(r"[^\W\d]+", name)
    )
