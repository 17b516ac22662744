"""Kaldi data folders. Their commands are never run."""

import re
import shlex
from pathlib import Path

from protovox.audio.files import is_audio_name
from protovox.corpus.listing import Listing, columns_of
from protovox.corpus.manifests.decoding import read_text
from protovox.corpus.paths import PathFinder
from protovox.errors import InputError
from protovox.text import quoted

# Commands that only convert their file, which can then be read directly. FILE stands for it.
_CONVERSION = re.compile(
    r"cat FILE|flac( -[cds]+)+ FILE|sph2pipe( -f (wav|rif)| -p)* FILE"
    r"|sox( -t \w+)? FILE( -t wav| -r \d+k?| -c 1| -b \d+| -e [\w-]+)* -"
    r"|ffmpeg( -(v|loglevel) \w+| -nostdin| -y)* -i FILE( -f wav| -ar \d+| -ac 1| -acodec pcm_\w+)*"
    r" (-|pipe:1)"
)


def read_kaldi(folder: Path) -> Listing:
    finders = [PathFinder(base) for base in (folder, *folder.parents[:3], Path.cwd())]
    files = {}
    for recording, entry in _table(folder / "wav.scp").items():
        name = _converted_file(entry, folder) if entry.endswith("|") else entry
        # Paths start at the recipe's root, which is usually two folders up.
        files[recording] = next(filter(None, (finder.existing(name) for finder in finders)), name)
    rows = {recording: {"path": path} for recording, path in files.items()}
    if (folder / "segments").is_file():
        rows = {}
        for utterance, entry in _table(folder / "segments").items():
            fields = entry.split()
            if len(fields) != 3 or fields[0] not in files:
                raise InputError(
                    f"{folder / 'segments'}: {quoted(utterance)} needs a recording of wav.scp, "
                    "a start and an end."
                )
            rows[utterance] = {"path": files[fields[0]], "start": fields[1], "end": fields[2]}
    columns = columns_of(rows.values())
    columns["utterance"] = list(rows)
    for file in sorted([*folder.glob("utt2*"), *folder.glob("text")]):
        if file.is_file() and not file.suffix:
            values = _table(file)
            name = file.name.removeprefix("utt2")
            columns["speaker" if name == "spk" else name] = [values.get(utterance, "") for utterance in rows]
    if "speaker" in columns and (folder / "spk2gender").is_file():
        sexes = _table(folder / "spk2gender")
        columns["sex"] = [sexes.get(speaker, "") for speaker in columns["speaker"]]
    return Listing(str(folder), folder, columns, notes=["Recognised a Kaldi data folder."])


def _table(path: Path) -> dict[str, str]:
    entries: dict[str, str] = {}
    for line in filter(str.strip, read_text(path).split("\n")):
        name, *rest = line.strip().split(maxsplit=1)
        if entries.setdefault(name, "".join(rest)) != "".join(rest):
            raise InputError(f"{path} has two different entries for {quoted(name)}. Keep one.")
    return entries


def _converted_file(command: str, folder: Path) -> str:
    try:
        program, *arguments = shlex.split(command.removesuffix("|"))
    except ValueError:
        program, arguments = "", []
    files = [word for word in arguments if is_audio_name(word)]
    shape = " ".join([Path(program).name, *("FILE" if word in files else word for word in arguments)])
    if not _CONVERSION.fullmatch(shape):
        raise InputError(
            f"{folder / 'wav.scp'} gets audio from a command, and Protovox runs none: {quoted(command)}. "
            "Write that audio to files, and list those."
        )
    return files[0]
