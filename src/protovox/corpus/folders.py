"""Reads a folder: by the manifests in it or in its splits, or as a plain tree of audio."""

import os
from pathlib import Path

from pandas.api.types import is_scalar

from protovox.corpus.columns import name_and_locate
from protovox.corpus.layouts.audformat import read_audformat
from protovox.corpus.layouts.huggingface import find_dataset
from protovox.corpus.layouts.kaldi import read_kaldi
from protovox.corpus.listing import Listing
from protovox.corpus.manifests.read import SUFFIXES, read_manifest
from protovox.corpus.names import SPLITS, key, split_of, standard_name
from protovox.corpus.paths import PathFinder
from protovox.corpus.transcripts import find_transcripts
from protovox.corpus.tree import class_levels, is_own_corpus, levels, split_names, subfolders, walk
from protovox.errors import InputError
from protovox.text import counted, listed, quoted


def read_folder(folder: Path, label: str | None) -> Listing:
    """Read a folder by its manifests or, without any, list the audio files below it."""
    if manifest := _metadata(folder):
        return read_manifest(manifest)
    if (folder / "wav.scp").is_file():
        return read_kaldi(folder)
    if (folder / "db.yaml").is_file():
        return read_audformat(folder, label)
    if dataset := find_dataset(folder):
        return dataset
    listing = Listing(str(folder), folder, {"path": []}, is_tree=True)
    documents, described = walk(listing)
    manifests = [manifest for child in described if (manifest := _metadata(child))]
    if found := _find_splits(listing, manifests):
        return _joined_splits(listing, manifests, *found, label)
    if len(manifests) == 1 and len(listing) and not _outside(listing, manifests):  # as an archive unpacks
        return read_manifest(manifests[0])
    if not len(listing):
        if dataset := find_dataset(folder, anywhere=True):
            return dataset
        tables = sorted(path.name for path in folder.iterdir() if path.suffix.lower() in SUFFIXES)
        tables += [child.name for child in subfolders(folder) if is_own_corpus(child)]
        hint = f" If {listed(tables)} lists the clips, give that instead." if tables else ""
        raise InputError(f"{folder} holds no audio files and no metadata.csv.{hint}")
    if manifests:
        listing.notes.append(
            f"Took no labels from the metadata in {listed((path.parent.name for path in manifests), 4)}. "
            "To read one of those manifests, give its folder as the corpus."
        )
    find_transcripts(listing, documents)
    return listing


def _metadata(folder: Path) -> Path | None:
    files = {path.name.lower(): path for path in folder.glob("[mM][eE][tT][aA]*") if not path.is_dir()}
    return next((files[name] for suffix in SUFFIXES if (name := f"metadata{suffix}") in files), None)


def _find_splits(tree: Listing, manifests: list[Path]) -> tuple[int, dict[str, str]] | None:
    """The depth of the splits' folders and each one's split, if a manifest lies in one of them."""
    parts = [manifest.parent.relative_to(tree.folder).parts for manifest in manifests]
    of_audio = levels(tree) if manifests else []
    for depth in range(max(map(len, parts), default=0)):
        described = {own[depth] for own in parts if len(own) > depth}
        names = described.union(*of_audio[depth : depth + 1]) - {""}
        plain = any(key(name) in SPLITS for name in described)
        splits = split_names(names, has_more=True) or split_names(set(filter(split_of, names)), has_more=True)
        if splits and (plain or splits.keys() == names):
            return depth, dict(zip(described, described, strict=True)) | splits
    return None


def _outside(tree: Listing, manifests: list[Path]) -> list[str]:
    described = tuple(os.path.join(manifest.parent, "") for manifest in manifests)  # noqa: PTH118
    return [path for path in tree.columns["path"] if not path.startswith(described)]


def _joined_splits(
    tree: Listing, manifests: list[Path], depth: int, splits: dict[str, str], label: str | None
) -> Listing:
    """A Hugging Face audio folder in which some splits, or all, have a manifest of their own."""

    def split(path: Path | str) -> str:
        return splits.get("".join(Path(path).relative_to(tree.folder).parts[depth:-1][:1]), "")

    parts = [_read_split(manifest, split(manifest), label) for manifest in manifests]
    named = {path for part in parts for name in ("path", "reference") for path in part.column(name)}
    unlisted = {path: split(path) for path in _outside(tree, manifests) if path not in named}
    joined = Listing(
        tree.origin, tree.folder, {}, notes=["Recognised a Hugging Face audio folder with splits."]
    )
    if kept := [path for path, name in unlisted.items() if name]:
        rest = Listing(tree.origin, tree.folder, {"path": kept, "split": [unlisted[path] for path in kept]})
        rest.replace("label", next(class_levels(rest, [], below=depth + 1), []))
        rest.notes.append(f"Also read {counted(len(kept), 'clip')} of splits without a manifest.")
        parts.append(rest)
    if others := [path for path, name in unlisted.items() if not name]:
        joined.notes.append(
            f"Passed over {counted(len(others), 'audio file')} in no split, such as {quoted(others[0])}."
        )
    for part in parts:
        rows = len(joined)
        for name in dict.fromkeys([*joined.columns, *part.columns]):
            joined.columns.setdefault(name, [""] * rows).extend(part.columns.get(name, [""] * len(part)))
        joined.notes += part.notes
    return joined


def _read_split(manifest: Path, split: str, label: str | None) -> Listing:
    part = read_manifest(manifest)
    if not len(part):
        return part
    # Audio and embeddings in the cells are left for `standardise`.
    held = {name: cells for name, cells in part.columns.items() if not is_scalar(cells[0])}
    if not any(standard_name(name) == "path" for name in held):
        part.columns = {name: cells for name, cells in part.columns.items() if name not in held}
        name_and_locate(part, label)
        finder = PathFinder(part.folder)
        part.replace("reference", [finder.audio(name) or name for name in part.column("reference")])
        part.columns |= held
    part.fill("split", [split] * len(part))
    return part
