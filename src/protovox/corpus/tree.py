"""What the subfolders of a corpus without a manifest mean."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from protovox.corpus.folders import subfolders
from protovox.corpus.listing import Listing
from protovox.corpus.names import SPLITS, folded, key
from protovox.storage.ownership import foreign

_STORAGE = re.compile(r"(wavs?|audios?|clips|recordings|data|flac|mp3|samples|outputs?)\d*k?|audio(wav|mp3)")
_PARTS = re.compile(r"(actor|session|audiospeechactors|audiosongactors)\d+|sentences|ses\d\d[fm]\w+|dr\d")
_DOCUMENTS = re.compile(
    r"backgroundnoise|docs?|documentation|(transcript|transcription|annotation|textgrid|script|note)s?"
)


def levels(listing: Listing) -> list[list[str]]:
    """For each depth below the corpus's folder, each clip's folder there, or ""."""
    start = len(os.path.join(listing.folder, ""))  # noqa: PTH118
    folders = [path[start:].split(os.sep)[:-1] for path in listing.columns["path"]]  # noqa: PTH206
    depths = range(max(map(len, folders)))
    return [[parts[depth] if depth < len(parts) else "" for parts in folders] for depth in depths]


def split_level(listing: Listing) -> list[str] | None:
    """Each clip's split, if there are folders such as `train` and `test`."""
    for level in levels(listing):
        if all(key(name) in SPLITS for name in set(level)):
            return [SPLITS[key(name)] for name in level]
    return None


def class_levels(listing: Listing, others: list[list[str]]) -> Iterator[list[str]]:
    """The levels that may be classes, from the top; `others` are columns that a level may merely repeat."""
    for level in levels(listing):
        names = set(level) - {""}
        keys = {key(name) for name in names}
        if keys <= SPLITS.keys() or all(_STORAGE.fullmatch(name) or _PARTS.fullmatch(name) for name in keys):
            continue
        if not any(_repeats(level, column) for column in others):
            yield level


def _repeats(level: list[str], column: list[str]) -> bool:
    pairs = {(folded(name), folded(value)) for name, value in zip(level, column, strict=True) if value}
    return bool(pairs) and all(re.fullmatch(rf"(.*\D)?{re.escape(value)}", name) for name, value in pairs)


def empty_classes(listing: Listing, level: list[str]) -> list[Path]:
    """Folders beside the class folders that have no audio in any split."""
    depth = levels(listing).index(level)
    above = {Path(path).relative_to(listing.folder).parts[:depth] for path in _one_of_each_folder(listing)}
    siblings = [
        child
        for parts in above
        if len(parts) == depth
        for child in subfolders(listing.folder.joinpath(*parts))
    ]
    classes = set(level)
    return sorted(child for child in siblings if child.name not in classes and not _is_no_class(child))


def _is_no_class(folder: Path) -> bool:
    """Whether it holds a corpus's documents, or an earlier output such as a report."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return bool(_DOCUMENTS.fullmatch(key(folder.name))) or any(not foreign([file]) for file in files)


def _one_of_each_folder(listing: Listing) -> list[str]:
    return list({path.rpartition(os.sep)[0]: path for path in listing.columns["path"]}.values())
