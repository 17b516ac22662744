"""Folders: those with a manifest inside, and plain trees of audio."""

import os
from pathlib import Path

from protovox.audio.files import is_audio_name
from protovox.corpus.corpus import check_rows
from protovox.corpus.layouts.audformat import read_audformat
from protovox.corpus.layouts.huggingface import find_dataset
from protovox.corpus.layouts.kaldi import read_kaldi
from protovox.corpus.listing import Listing
from protovox.corpus.manifests.read import SUFFIXES, read_manifest
from protovox.corpus.names import SPLITS, key
from protovox.corpus.paths import PathFinder
from protovox.errors import InputError
from protovox.storage.ownership import foreign
from protovox.text import listed, quoted


def read_folder(folder: Path, label: str | None) -> Listing:
    if manifest := _metadata(folder):
        return read_manifest(manifest)
    if (folder / "wav.scp").is_file():
        return read_kaldi(folder)
    if (folder / "db.yaml").is_file():
        return read_audformat(folder, label)
    if dataset := find_dataset(folder):
        return dataset
    children = subfolders(folder)
    manifests = [
        manifest for child in children if key(child.name) in SPLITS and (manifest := _metadata(child))
    ]
    if manifests:
        return _joined_splits(folder, manifests)
    listing = Listing(str(folder), folder, {"path": []}, is_tree=True)
    _walk(folder, listing, frozenset())
    if not len(listing):
        if dataset := find_dataset(folder, anywhere=True):
            return dataset
        tables = sorted(path.name for path in folder.iterdir() if path.suffix.lower() in SUFFIXES)
        tables += [child.name for child in children if _is_own_corpus(child)]
        hint = f" If {listed(tables)} lists the clips, give that instead." if tables else ""
        raise InputError(f"{folder} holds no audio files and no metadata.csv.{hint}")
    return listing


def subfolders(folder: Path) -> list[Path]:
    return [Path(entry) for entry in _entries(folder) if entry.is_dir()]


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        shown = [entry for entry in entries if not entry.name.startswith((".", "__MACOSX", "@eaDir"))]
    return sorted(shown, key=lambda entry: entry.name)


def _is_own_corpus(folder: Path) -> bool:
    """Whether Protovox wrote it, as with augmented clips that were put beside the classes."""
    return (folder / "metadata.csv").is_file() and not foreign([folder / "metadata.csv"])


def _metadata(folder: Path) -> Path | None:
    files = {entry.name.lower(): entry for entry in _entries(folder) if not entry.is_dir()}
    return next((Path(files[name]) for suffix in SUFFIXES if (name := f"metadata{suffix}") in files), None)


def _walk(folder: Path, listing: Listing, above: frozenset[Path]) -> None:
    if folder.resolve() in above:  # a link back up
        return
    paths = listing.columns["path"]
    for entry in _entries(folder):
        if entry.is_dir():
            if _is_own_corpus(Path(entry)):
                listing.notes.append(f"Passed over {quoted(entry.name)}, a corpus that Protovox wrote.")
            else:
                _walk(Path(entry), listing, above | {folder.resolve()})
        elif is_audio_name(entry.name):
            if entry.path != entry.path.encode(errors="replace").decode():
                raise InputError(f"The name of {quoted(entry.path)} is not valid Unicode. Rename it.")
            paths.append(entry.path)
            check_rows(len(paths), listing.origin)


def _joined_splits(folder: Path, manifests: list[Path]) -> Listing:
    """A Hugging Face audio folder with a manifest for each split."""
    joined = Listing(str(folder), folder, {}, notes=["Recognised a Hugging Face audio folder with splits."])
    for manifest in manifests:
        part, rows = read_manifest(manifest), len(joined)
        finder = PathFinder(part.folder)
        part.columns.setdefault("split", [manifest.parent.name] * len(part))
        for name in dict.fromkeys([*joined.columns, *part.columns]):
            values = part.columns.get(name, [""] * len(part))
            located = [
                finder.locate(cell) if isinstance(cell, str) and is_audio_name(cell) else cell
                for cell in values
            ]
            joined.columns.setdefault(name, [""] * rows).extend(located)
        joined.notes += part.notes
    return joined
