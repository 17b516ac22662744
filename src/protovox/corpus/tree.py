"""Lists the audio below a folder, and tells which of its subfolders are splits and which are classes."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from protovox.audio.files import is_audio_name
from protovox.corpus.corpus import check_rows
from protovox.corpus.listing import Listing
from protovox.corpus.names import SPLITS, folded, is_storage_name, key, split_of
from protovox.errors import InputError
from protovox.storage.ownership import foreign
from protovox.text import quoted

_PARTS = re.compile(r"(actor|session|audiospeechactors|audiosongactors)\d+|sentences|ses\d\d[fm]\w+|dr\d")
_DOCUMENTS = re.compile(
    r"backgroundnoise|docs?|documentation|(transcript|transcription|annotation|textgrid|script|note|te?xt|lab|prompt\w*)s?"
)


def walk(listing: Listing) -> tuple[list[str], list[Path]]:
    """Add the audio below its folder to a listing. Give the other files, and the folders with metadata."""
    paths, documents, described = listing.columns["path"], [], []

    def visit(folder: Path, above: frozenset[Path]) -> None:
        if folder.resolve() in above:  # a link back up
            return
        for entry in _entries(folder):
            if not entry.is_dir():
                if is_audio_name(entry.name):
                    if entry.path != entry.path.encode(errors="replace").decode():
                        raise InputError(f"The name of {quoted(entry.path)} is not valid Unicode. Rename it.")
                    paths.append(entry.path)
                    check_rows(len(paths), listing.origin)
                else:
                    documents.append(entry.path)
                    if above and entry.name.lower().startswith("metadata.") and folder not in described:
                        described.append(folder)
            elif key(entry.name) not in SPLITS and is_own_corpus(Path(entry)):
                listing.notes.append(f"Passed over {quoted(entry.name)}, a corpus that Protovox wrote.")
            else:
                visit(Path(entry), above | {folder.resolve()})

    visit(listing.folder, frozenset())
    return documents, described


def subfolders(folder: Path) -> list[Path]:
    """List the folders in a folder, without hidden ones."""
    return [Path(entry) for entry in _entries(folder) if entry.is_dir()]


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        shown = [entry for entry in entries if not entry.name.startswith((".", "__MACOSX", "@eaDir"))]
    return sorted(shown, key=lambda entry: entry.name)


def is_own_corpus(folder: Path) -> bool:
    """Tell whether Protovox wrote it, as with augmented clips that were put beside the classes."""
    return (folder / "metadata.csv").is_file() and not foreign([folder / "metadata.csv"])


def levels(listing: Listing) -> list[list[str]]:
    """Give, for each depth below the corpus's folder, each clip's folder there, or ""."""
    start = len(os.path.join(listing.folder, ""))  # noqa: PTH118
    folders = [path[start:].split(os.sep)[:-1] for path in listing.columns["path"]]  # noqa: PTH206
    depths = range(max(map(len, folders), default=0))
    return [[parts[depth] if depth < len(parts) else "" for parts in folders] for depth in depths]


def split_names(names: set[str], *, has_more: bool) -> dict[str, str]:
    """Give the split of each of these neighbouring folders, or nothing if they are not splits.

    `has_more` says whether the classes could come from elsewhere: from deeper folders or from manifests.
    """
    splits = {name: split_of(name) for name in names}
    plain = {SPLITS[key(name)] for name in names if key(name) in SPLITS}
    if len(set(splits.values()) - {None}) > 1:
        are_splits = all(splits.values()) or (has_more and len(plain) > 1)
    else:  # `pre_test` and `post_test` are classes, but `test_clean` and `test_other` are not
        lead = all(split_of(re.split(r"[\W_]", name)[0]) for name in names)
        are_splits = all(splits.values()) and (len(names) == 1 or bool(plain) or (has_more and lead))
    if not are_splits:
        return {}
    # Beside `test`, `test_noisy` is another test set, and must not be mixed into it.
    return {
        name: split if split and (split not in plain or key(name) in SPLITS) else name
        for name, split in splits.items()
    }


def _splits(level: list[str], deeper: list[list[str]]) -> dict[str, str]:
    return split_names(set(level) - {""}, has_more=bool(deeper) and all(deeper[0]))


def split_level(listing: Listing) -> list[str] | None:
    """Give each clip's split, if there are folders such as `train` and `test`."""
    found = levels(listing)
    for depth, level in enumerate(found):
        if all(level) and (splits := _splits(level, found[depth + 1 :])):
            return [splits[name] for name in level]
    return None


def class_levels(listing: Listing, others: list[list[str]], below: int = 0) -> Iterator[list[str]]:
    """Give the levels that may be classes, from depth `below` on, unless they repeat the `others`."""
    found = levels(listing)
    for depth, level in enumerate(found[below:], below):
        names = set(level) - {""}
        if _splits(level, found[depth + 1 :]):
            continue
        if all(is_storage_name(name) or _PARTS.fullmatch(key(name)) for name in names):
            continue
        if not any(_repeats(level, column) for column in others):
            yield level


def _repeats(level: list[str], column: list[str]) -> bool:
    pairs = {(folded(name), folded(value)) for name, value in zip(level, column, strict=True) if value}
    return bool(pairs) and all(re.fullmatch(rf"(.*\D)?{re.escape(value)}", name) for name, value in pairs)


def empty_classes(listing: Listing, level: list[str]) -> list[Path]:
    """List the folders beside the class folders that have no audio in any split."""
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
