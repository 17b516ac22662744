"""Finds the words of a folder without a manifest: in a file beside each clip, or in a list of texts."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from protovox.corpus.aliases import rename_columns
from protovox.corpus.columns import as_text
from protovox.corpus.listing import Listing
from protovox.corpus.manifests.decoding import read_text
from protovox.corpus.manifests.headerless import NAMED_FOR_TEXTS
from protovox.corpus.manifests.read import read_manifest
from protovox.corpus.names import is_storage_name, key, standard_name
from protovox.corpus.paths import ClipNames, PathFinder, stem
from protovox.corpus.relocation import PLACEHOLDER
from protovox.errors import InputError
from protovox.storage.ownership import foreign
from protovox.text import counted, listed, quoted

Said = dict[str, dict[str, str]]  # for each clip's path, its text and what else a list says of it

_BESIDE_A_CLIP = (".normalized.txt", ".txt", ".lab", ".original.txt")  # in order of preference
_LIST = re.compile(r"(?!readme|licen[cs]e).*\.(txt|csv|tsv|psv|lst|list|jsonl?|xlsx)|text", re.IGNORECASE)
_NAMED_AS_A_LIST = re.compile(r"meta|li?st|script|utt|lines|^(test|val|dev|eval)", re.IGNORECASE)
_TIMED = re.compile(r"\s*[\d.]+\s+[\d.]+\s")  # a line of an alignment, which also goes by .lab and .txt
_TAKEN = ("text", "reference", "speaker", "sentence")  # of a list's columns
_MOST_LISTS = 30  # that are read whole to see whether they name a clip; of more, only the start is read
_START_BYTES = 2**16


def find_transcripts(listing: Listing, documents: list[str]) -> None:
    """Set `listing.said` for a folder of audio. `documents` are the folder's other files."""
    paths = listing.columns["path"]
    documents = [path for path in documents if _is_list(path) or path.lower().endswith(".lab")]
    beside = _lists_beside(listing.folder)
    if not documents and not beside:
        return
    clips = ClipNames(paths)
    own = {path for path in documents if clips.find(_clip_name(path))}
    said = _from_own_files(listing, own)
    if len(said) < len(paths):
        inside = [path for path in documents if path not in own and _is_list(path)]
        if len(inside) > _MOST_LISTS:
            inside = [path for path in inside if _starts_with_a_clip(path, clips)]
        said = _from_lists(listing, clips, inside) | said
    namesakes = [path for path in beside if key(stem(Path(path).stem)) == key(listing.folder.name)]
    for lists in (namesakes, [path for path in beside if path not in namesakes]):
        said = said or _from_lists(listing, clips, lists, least=len(paths) // 2 + 1)
    if not said:
        return
    prompts = {record.get("reference") for record in said.values()}.intersection(paths) - said.keys()
    if prompts:
        listing.columns["path"] = paths = [path for path in paths if path not in prompts]
        listing.notes.append(f"Passed over {counted(len(prompts), 'prompt recording')}.")
    if lacking := [path for path in paths if path not in said]:
        listing.notes.append(
            f"Found no text for {counted(len(lacking), 'clip')}, such as {quoted(lacking[0])}."
        )
    listing.said = said


def read_transcript(path: Path) -> str:
    """Read the words in a clip's own text file. Give "" if it holds an alignment or is not text."""
    with suppress(InputError, OSError):
        text = read_text(path)
        return "" if _TIMED.match(text) else " ".join(text.split())
    return ""


def _is_list(path: str) -> bool:
    return bool(_LIST.fullmatch(path.rpartition(os.sep)[2]))


def _clip_name(document: str) -> str:
    """The name of the clip whose own text file this would be: "a" for "a.lab" and for "a.wav.txt"."""
    name = document.rpartition(os.sep)[2]
    return stem(re.sub(r"(\.normalized|\.original)?\.\w+$", "", name))


def _from_own_files(listing: Listing, files: Iterable[str]) -> Said:
    """A clip's file lies beside it, or with those of most clips in a folder without audio, such as `txt`."""
    by_name: dict[str, list[str]] = {}
    ranks = {}
    for file in files:
        if endings := [rank for rank, ending in enumerate(_BESIDE_A_CLIP) if file.lower().endswith(ending)]:
            ranks[file] = max(endings) if endings[0] else 0
            by_name.setdefault(_clip_name(file), []).append(file)
    if not by_name:
        return {}
    places = {path: path.rpartition(os.sep) for path in listing.columns["path"]}
    with_audio = {folder for folder, _, _ in places.values()}
    is_parallel = 2 * len(by_name) > len({stem(name) for _, _, name in places.values()})
    said = {}
    for path, (folder, _, name) in places.items():
        homes = {file: file.rpartition(os.sep)[0] for file in by_name.get(stem(name), ())}
        apart = [file for file, home in homes.items() if is_parallel and home not in with_audio]
        if len({homes[file] for file in apart}) > 1:
            apart = [file for file in apart if Path(homes[file]).name == Path(folder).name]
        found = [file for file, home in homes.items() if home == folder] or apart
        if found and (text := read_transcript(Path(min(found, key=ranks.__getitem__)))):
            said[path] = {"text": text}
    if said:
        listing.notes.append(f"Read the text of {counted(len(said), 'clip')} from files of the same names.")
    return said


def _lists_beside(folder: Path) -> list[str]:
    """The files beside the folder that are named like it, or like a list of texts."""
    names = []
    with suppress(OSError):
        names = sorted(name for name in os.listdir(folder.parent) if _is_list(name) and name[0] != ".")  # noqa: PTH208
    return [
        str(folder.parent / name)
        for name in names
        if key(name.rpartition(".")[0]) == key(folder.name)
        or NAMED_FOR_TEXTS.search(name)
        or _NAMED_AS_A_LIST.search(name)
        if key(Path(name).stem) != "metadata" or _is_described_by_metadata(folder)
    ][:_MOST_LISTS]


def _is_described_by_metadata(folder: Path) -> bool:
    """The metadata beside `wavs` describes `wavs`, and not some other folder beside it."""
    return is_storage_name(folder.name) or not any(
        (folder.parent / name).is_dir() for name in ("wavs", "wav")
    )


def _starts_with_a_clip(path: str, clips: ClipNames) -> bool:
    with suppress(OSError), Path(path).open("rb") as file:
        start = file.read(_START_BYTES).replace(b"\0", b"").decode(errors="ignore")
        return any(map(clips.find, re.findall(r"[\w.-]+", start)))
    return False


def _from_lists(listing: Listing, clips: ClipNames, lists: list[str], least: int = 1) -> Said:
    """What the lists say that name at least so many clips. Nothing is taken where they disagree."""
    said: Said = {}
    used, disputed, unmatched = [], set(), []
    for path in map(Path, lists):
        table = _read_list(listing, path)
        if table is None:
            continue
        rows, lost = _match_rows(table, clips, listing.folder)
        # A line of someone's notes may start with a number, but most start with words that are no ids.
        is_prose = sum(not re.search(r"\d", name) for name in lost) > len(
            rows
        ) // 2 and not NAMED_FOR_TEXTS.search(path.name)
        if is_prose or len({clip for clip, _ in rows}) < least:
            continue
        used.append(path.name)
        unmatched += lost
        listing.notes += [note for note in table.notes if len(lists) <= _MOST_LISTS]
        for clip, record in rows:
            if key(said.setdefault(clip, record)["text"]) != key(record["text"]):
                disputed.add(clip)
    if disputed:
        listing.notes.append(
            f"Took no text from {listed(used, 4)}, as {quoted(min(disputed))} has different ones there. "
            "Keep one text for each clip, or give the right list as the corpus."
        )
        return {}
    if used:
        listing.notes.append(f"Read the text of {counted(len(said), 'clip')} from {listed(used, 4)}.")
    if unmatched:
        listing.notes.append(
            f"Found no audio for {counted(len(unmatched), 'text')}, such as {quoted(unmatched[0])}."
        )
    return said


def _read_list(listing: Listing, path: Path) -> Listing | None:
    """The file as a table of whole clips and their texts, if it is one that Protovox did not write."""
    try:
        if not path.is_file():
            return None
        table = read_manifest(path)
        if not any(standard_name(name) in ("text", "sentence") for name in table.columns):
            return None
        table.columns = {name: list(map(as_text, values)) for name, values in table.columns.items()}
        rename_columns(table, None)
    except (InputError, OSError) as error:
        if NAMED_FOR_TEXTS.search(path.name) or key(path.stem) == key(listing.folder.name):
            listing.notes.append(f"Took no text from {quoted(path.name)}: {error}")
        return None
    is_list = "text" in table.columns and "start" not in table.columns and table.id_column()
    return table if is_list and foreign([path]) else None


def _match_rows(
    table: Listing, clips: ClipNames, folder: Path
) -> tuple[list[tuple[str, dict[str, str]]], list[str]]:
    """Each clip with what its row says, and the ids that name no clip."""
    finder, within = PathFinder(table.folder), os.path.join(table.folder, "")  # noqa: PTH118
    columns = {name: table.columns[name] for name in _TAKEN if name in table.columns}
    if "reference" in columns:
        columns["reference"] = [finder.audio(name) or name for name in columns["reference"]]
    rows, lost = [], []
    for row, name in enumerate(table.column(table.id_column() or "")):
        found = [path for path in clips.find(PLACEHOLDER.sub("", name, 1)) if path.startswith(within)]
        if table.folder == folder.parent and (direct := finder.audio(name)):  # perhaps audio beside the list
            found = [path for path in found if path == direct]
        if not found:
            if table.folder != folder.parent or "/" not in name:  # otherwise it is another folder's
                lost.append(name)
        elif columns["text"][row]:
            rows += [(path, {column: values[row] for column, values in columns.items()}) for path in found]
    return rows, lost
