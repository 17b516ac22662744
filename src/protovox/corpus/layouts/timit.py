"""Reads TIMIT's phones from its PHN files, in the usual 39 classes."""

import re
from dataclasses import replace
from pathlib import Path

from protovox.corpus.layouts.named import Layout, Record
from protovox.corpus.manifests.decoding import read_text
from protovox.errors import InputError

_RATE = 16_000
_FOLDED = {
    **{"ao": "aa", "ax": "ah", "ax-h": "ah", "axr": "er", "hv": "hh", "ix": "ih", "el": "l", "em": "m"},
    **{"en": "n", "nx": "n", "eng": "ng", "zh": "sh", "ux": "uw"},
    **dict.fromkeys(["bcl", "dcl", "gcl", "pcl", "tcl", "kcl", "h#", "pau", "epi"], "sil"),
}


def _utterance(match: re.Match[str]) -> Record:
    split, dialect, speaker, sentence = match.groups("")
    return {
        "speaker": speaker.upper(),
        "sex": speaker[0],
        "dialect": dialect.upper(),
        "sentence": sentence.upper(),
        "split": split.lower(),
    }


def _phones(utterances: list[Record]) -> list[Record]:
    segments = []
    for utterance in utterances:
        files = [Path(utterance["path"]).with_suffix(suffix) for suffix in (".PHN", ".phn")]
        file = next((file for file in files if file.is_file()), None)
        if file is None:
            raise InputError(
                f"{files[0]} is missing. Without phones, use --label speaker or --label dialect."
            )
        for line in filter(str.strip, read_text(file).split("\n")):
            if not re.fullmatch(r"\s*\d+\s+\d+\s+\S+\s*", line):
                raise InputError(f"{file} is damaged: each line is a first sample, a last one and a phone.")
            start, end, phone = line.split()
            if phone != "q" and int(end) > int(start):
                times = {"start": str(int(start) / _RATE), "end": str(int(end) / _RATE)}
                segments.append(utterance | times | {"label": _FOLDED.get(phone, phone)})
    return segments


UTTERANCES = Layout(
    "TIMIT",
    r"(?i:(?:/(train|test))?/(dr[1-8])/([mf][a-z]{3}\d)/(s[ix]\d+))",
    _utterance,
    extra=r"(?i:/dr[1-8]/\w+/(sa[12]\.|\w+\.wav\.wav$))",
    remark="SA1 and SA2 are left out.",
)
PHONES = replace(
    UTTERANCES,
    complete=_phones,
    remark="The classes are its phones, folded to 39, without SA1 and SA2; "
    "--label speaker or --label dialect gives whole utterances.",
)
