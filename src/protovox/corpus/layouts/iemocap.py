"""Reads IEMOCAP in its usual four classes."""

import re
from pathlib import Path

from protovox.corpus.layouts.named import Layout, Record
from protovox.corpus.manifests.decoding import read_text

_CLASSES = {"ang": "anger", "hap": "happiness", "exc": "happiness", "neu": "neutral", "sad": "sadness"}
_VERDICT = re.compile(r"^\[[^\]]*\]\s+(Ses\w+)\s+(\w+)", re.MULTILINE)


def _with_labels(records: list[Record]) -> list[Record]:
    paths = [Path(record["path"]) for record in records]
    # SESSION/sentences/wav/DIALOGUE/TURN.wav
    sessions = {path.parents[3] for path in paths if len(path.parents) > 3}
    verdicts = {
        turn: verdict
        for session in sessions
        for file in (session / "dialog" / "EmoEvaluation").glob("Ses*.txt")
        for turn, verdict in _VERDICT.findall(read_text(file))
    }
    if not verdicts:
        return records
    return [
        record | {"label": _CLASSES[verdicts[path.stem]]}
        for record, path in zip(records, paths, strict=True)
        if verdicts.get(path.stem) in _CLASSES
    ]


IEMOCAP = Layout(
    "IEMOCAP",
    r"/(Ses0\d)[FM]_\w+_([FM])\d{3}",
    lambda match: {"speaker": match[1] + match[2], "sex": match[2], "session": match[1]},
    extra="/dialog/",
    complete=_with_labels,
    remark="Its four usual classes are kept, with excitement as happiness.",
)
