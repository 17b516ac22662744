"""Kaldi data folders. Their commands are never run."""

import re
import shlex
from collections import Counter
from pathlib import Path

from protovox.audio.files import is_audio_name
from protovox.corpus.channels import LETTERS
from protovox.corpus.listing import Listing, columns_of
from protovox.corpus.manifests.decoding import read_text
from protovox.corpus.paths import PathFinder
from protovox.errors import InputError
from protovox.text import counted, quoted

# Commands that only convert their file, which can then be read directly. FILE stands for it.
_CONVERSION = re.compile(
    r"cat FILE|flac( -[cds]+)+ FILE|sph2pipe( -f (wav|rif)| -p| -c (?P<side>[12]))* FILE"
    r"|sox( -t \w+)? FILE( -t wav| -r \d+k?| -c 1| -b \d+| -e [\w-]+)* -( remix (?P<remix>[1-8]))?"
    r"|ffmpeg( -(v|loglevel) \w+| -nostdin| -y)* -i FILE( -f wav| -ar \d+| -ac 1| -acodec pcm_\w+)*"
    r" (-|pipe:1)"
)


def read_kaldi(folder: Path) -> Listing:
    """Read the utterances of a data folder, with `text` and each `utt2NAME` file as a column."""
    rows = _recordings(folder)
    if (folder / "segments").is_file():
        rows = _segments(folder / "segments", rows)
    columns, notes = columns_of(rows.values()), ["Recognised a Kaldi data folder."]
    columns["utterance"] = list(rows)
    for file in sorted([*folder.glob("utt2*"), *folder.glob("text")]):
        if file.is_file() and not file.suffix:
            values = _table(file)
            name = file.name.removeprefix("utt2")
            columns["speaker" if name == "spk" else name] = [values.get(utterance, "") for utterance in rows]
    speakers = columns.get("speaker", [])
    if speakers and (folder / "spk2gender").is_file():
        sexes = _table(folder / "spk2gender")
        columns["sex"] = [sexes.get(speaker, "") for speaker in speakers]
    if unknown := {name for name, count in Counter(speakers).items() if count == 1 and name in rows}:
        columns["speaker"] = ["" if speaker in unknown else speaker for speaker in speakers]
        if not any(columns["speaker"]):
            del columns["speaker"]
        notes.append(
            f"The speaker of {counted(len(unknown), 'utterance')} is unknown: utt2spk gives the "
            "utterance's own id, which is Kaldi's way to say so."
        )
    return Listing(str(folder), folder, columns, notes=notes)


def _recordings(folder: Path) -> dict[str, dict[str, str]]:
    # Paths start at the recipe's root, which is usually two folders up.
    finders = [PathFinder(base) for base in (folder, *folder.parents[:3], Path.cwd())]
    sides = _table(folder / "reco2file_and_channel") if (folder / "reco2file_and_channel").is_file() else {}
    rows = {}
    for recording, entry in _table(folder / "wav.scp").items():
        name, channel = _converted_file(entry, folder) if entry.endswith("|") else (entry, None)
        if channel is None:
            channel = _letter("".join(sides.get(recording, "").split()[1:]), first=1)
        path = next(filter(None, (finder.existing(name) for finder in finders)), name)
        rows[recording] = {"path": path, "channel": channel} if channel else {"path": path}
    return rows


def _segments(path: Path, recordings: dict[str, dict[str, str]]) -> dict[str, dict[str, str]]:
    rows = {}
    for utterance, entry in _table(path).items():
        fields = entry.split()
        if len(fields) not in (3, 4) or fields[0] not in recordings:
            raise InputError(f"{path}: {quoted(utterance)} needs a recording of wav.scp, a start and an end.")
        channel = {"channel": _letter(fields[3], first=0)} if len(fields) == 4 else {}
        rows[utterance] = recordings[fields[0]] | {"start": fields[1], "end": fields[2]} | channel
    return rows


def _letter(channel: str, first: int) -> str:
    """Name a numbered channel by its letter, since Kaldi's files differ in where they start to count."""
    return {str(number): letter for number, letter in enumerate(LETTERS, first)}.get(channel, channel)


def _table(path: Path) -> dict[str, str]:
    entries: dict[str, str] = {}
    for line in filter(str.strip, read_text(path).split("\n")):
        name, *rest = line.strip().split(maxsplit=1)
        if entries.setdefault(name, "".join(rest)) != "".join(rest):
            raise InputError(f"{path} has two different entries for {quoted(name)}. Keep one.")
    return entries


def _converted_file(command: str, folder: Path) -> tuple[str, str | None]:
    """Give the file that a command converts, and the channel that it picks: "" for a mix, None for all."""
    try:
        program, *arguments = shlex.split(command.removesuffix("|"))
    except ValueError:
        program, arguments = "", []
    files = [word for word in arguments if is_audio_name(word)]
    shape = " ".join([Path(program).name, *("FILE" if word in files else word for word in arguments)])
    if not (match := _CONVERSION.fullmatch(shape)):
        raise InputError(
            f"{folder / 'wav.scp'} gets audio from a command, and Protovox runs none: {quoted(command)}. "
            "Write that audio to files, and list those."
        )
    if picked := match["side"] or match["remix"]:
        return files[0], _letter(picked, first=1)
    return files[0], "" if re.search(r" -a?c 1\b", shape) else None
