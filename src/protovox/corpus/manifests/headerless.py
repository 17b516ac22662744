"""Reads the lists of TTS and ASR tools, which have no header. A column is known by what it holds.

id|text                                   Piper, VITS, F5-TTS, Coqui
id|text|normalised text                   LJSpeech, LibriTTS
id|speaker|text                           Piper, VITS
id|prompt text|prompt audio|text          Seed-TTS
prompt|seconds|text|id|seconds|text       F5-TTS's LibriSpeech-PC list, with tabs
id text                                   Kaldi, LibriSpeech
"""

import re
from collections import Counter
from pathlib import Path

from protovox.audio.files import is_audio_name
from protovox.corpus.aliases import is_prose, mostly
from protovox.corpus.corpus import check_rows
from protovox.corpus.labels import is_emotion
from protovox.corpus.listing import Listing
from protovox.corpus.manifests.grid import HEADER_ROWS, Row
from protovox.corpus.manifests.quoting import split_rows
from protovox.corpus.names import key
from protovox.errors import InputError
from protovox.text import counted

NAMED_FOR_TEXTS = re.compile(r"text|trans[c.]|sentence|prompt", re.IGNORECASE)  # as part of a file's name

_SECONDS = re.compile(r"\d+\.\d+")
_PUNCTUATED = re.compile(r"\w[.,!?…。，！？]\W*$|[\u3040-\u9fff]{4}")


def read_headerless(path: Path, text: str, *, has_title: bool) -> Listing | None:
    """Read a list of clips and their texts, or give None if it is none. A title needs `has_title`."""
    head = [line for line in text[: 2**20].split("\n")[:HEADER_ROWS] if line.strip(" \t|,;")]
    separator = _separator(head)
    if separator is None or not (has_title or separator in head[0]):
        return None
    widths = Counter(line.count(separator) + 1 for line in head if separator in line)
    width = 2 if separator in " ,;" else widths.most_common(1)[0][0]  # a text may hold those three
    listing = Listing(str(path), path.parent, {}, [])
    rows = _rows(listing, path, text, separator, width)
    if separator in ",;" and rows:
        width = max(2, Counter(len(cells) for _, cells in rows).most_common(1)[0][0])
    listing.lines = [line for line, _ in rows]
    columns = [[cells[at] if at < len(cells) else "" for _, cells in rows] for at in range(width)]
    names = _name_columns(columns, has_speakers=separator == "|")
    if "text" not in names or not _are_texts(columns[names.index("text")], path, separator):
        return None
    listing.columns = {name: values for name, values in zip(names, columns, strict=True) if any(values)}
    if "raw_text" in listing.columns:
        listing.fill("text", listing.columns["raw_text"])
    for row, (_, cells) in enumerate(rows):
        is_short = len(cells) <= names.index("text") and not listing.column("text")[row]
        if is_short or (any(cells[width:]) and not (width == 4 and is_audio_name(cells[-1]))):
            raise InputError(
                f"{listing.place(row)} has {counted(len(cells), 'cell')}, but the other lines have {width}. "
                "Give every line the same columns, and put a text that holds the separator in double quotes."
            )
    listing.notes.append(f"{path.name} has no header; its columns were read as {', '.join(listing.columns)}.")
    return listing


def _separator(head: list[str]) -> str | None:
    """Bars or tabs if most lines have them; otherwise whatever follows the id on most lines."""
    for separator in "|\t":
        if mostly(re.compile(rf"\S.*[{separator}]").search, head):
            return separator
    after_id = Counter(match[1] for line in head if (match := re.match(r"\s*[^\s,;]+([ ,;])", line)))
    return next((separator for separator, count in after_id.most_common(1) if 2 * count > len(head)), None)


def _rows(listing: Listing, path: Path, text: str, separator: str, width: int) -> list[Row]:
    roles = ["id", *[None] * (width - 2), "text"]
    if width == 2 and is_audio_name(text.strip().partition("\n")[0].rpartition(separator)[2].strip()):
        roles.reverse()
    rows = split_rows(path, text, separator, 1, roles, listing.notes)
    check_rows(len(rows), path)
    kept: list[Row] = []
    for line, cells in rows:
        is_alone = len(cells) == 1 or (" " in cells[0] and not any(cells[1:]))
        is_title = not kept and is_alone and not is_audio_name(cells[0])
        if is_title or cells[0] == "#" or cells[0].startswith("# "):
            listing.notes.append(f"Passed over line {line} of {path.name}, which names no clip and text.")
        else:
            kept.append((line, cells))
    if separator in ",;":
        # The commas of a text that nobody put in quotes are followed by spaces, and those of a table are not.
        lines = text.split("\n")
        for row, (line, cells) in enumerate(kept):
            words = lines[line - 1].partition(separator)[2].strip()
            if len(cells) > 2 and not re.search(rf'{separator}(?!\s|\d{{3}}\b|"\s)', words):
                kept[row] = line, [cells[0], words]
    return kept


def _are_texts(values: list[str], path: Path, separator: str) -> bool:
    """Single words beside files may be labels, unless the list has bars or is called a list of texts."""
    if NAMED_FOR_TEXTS.search(path.name) or mostly(_is_wordy, values):
        return True
    if separator == "\t":
        return mostly(lambda text: " " in text, values) and 2 * len(set(values)) > len(values)
    return separator == "|" and not mostly(is_emotion, values)


def _is_wordy(text: str) -> bool:
    return is_prose(text) or bool(_PUNCTUATED.search(text))


def _name_columns(columns: list[list[str]], *, has_speakers: bool) -> list[str]:
    """Only in lists with bars is it a convention that a short name beside the text is the speaker."""
    names = [f"column_{at + 1}" for at in range(len(columns))]
    seconds = [at for at, values in enumerate(columns) if mostly(_SECONDS.fullmatch, values)]
    if len(columns) == 6 and seconds == [1, 4]:
        return ["reference", "prompt_seconds", "prompt_text", "id", "seconds", "text"]
    audio = [at for at, values in enumerate(columns) if mostly(is_audio_name, values)]
    is_text_first = len(columns) == 2 and mostly(is_prose, columns[0])
    if audio and audio[0] and (is_text_first or _is_file_of_id(columns[audio[0]], columns[0])):
        clip = audio[0]
    elif audio[:1] != [0] and mostly(is_prose, columns[0]):
        return names
    else:
        clip = 0
    names[clip] = "path" if clip in audio else "id"
    prompt = next((at for at in audio if at != clip), None)
    others = [
        at
        for at, values in enumerate(columns)
        if any(values) and at not in (clip, *audio, *seconds) and (at or mostly(is_prose, values))
    ]
    if prompt is not None:
        names[prompt] = "reference"
        is_between = prompt - 1 in others and prompt + 1 in others
        if is_between and (names[0] == "id" or mostly(_is_wordy, columns[prompt - 1])):
            names[prompt - 1] = "prompt_text"
            others.remove(prompt - 1)
    if others:
        _name_text_and_speaker(columns, others, names, has_speakers)
    return names


def _name_text_and_speaker(
    columns: list[list[str]], others: list[int], names: list[str], has_speakers: bool
) -> None:
    wordy = [at for at in others if mostly(_is_wordy, columns[at])]
    spelt = [at for at in others if not mostly(str.isdigit, columns[at])]
    text = wordy[0] if wordy else (spelt or others)[-1]
    if text + 1 in others and _are_alike(columns[text], columns[text + 1]):
        text += 1
    names[text] = "text"
    if text - 1 in others and _are_alike(columns[text - 1], columns[text]):
        names[text - 1] = "raw_text"
    for at in others:
        if not names[at].startswith("column_") or at in wordy:
            continue
        if "label" not in names and mostly(is_emotion, columns[at]):
            names[at] = "label"
        elif has_speakers and "speaker" not in names and (at < text or at not in spelt):
            names[at] = "speaker"


def _is_file_of_id(files: list[str], ids: list[str]) -> bool:
    return all(Path(file).stem == name for file, name in zip(files[:HEADER_ROWS], ids, strict=False))


def _are_alike(first: list[str], second: list[str]) -> bool:
    """Whether two columns hold the same texts, apart from how numbers and the like are spelt."""
    pairs = [(one, other) for one, other in zip(first[:HEADER_ROWS], second, strict=False) if one and other]
    if mostly(str.isdigit, first) and not any(" " in other for _, other in pairs):  # "7" beside "seven"
        return 1 < len(set(pairs)) == len(dict(pairs)) == len(set(dict(pairs).values()))
    alike = 0
    for one, other in pairs:
        words, theirs = ({key(word) for word in text.split()} for text in (one, other))
        is_shared = _is_wordy(one) and 2 * len(words & theirs) >= len(words)
        alike += key(one) == key(other) or is_shared
    return 2 * alike >= len(pairs) > 0
