"""Describes the well-known corpora whose paths say who speaks and what."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from protovox.corpus.manifests.decoding import read_text

Record = dict[str, str]


@dataclass(frozen=True)
class Layout:
    """How a well-known corpus names its files, and what the names say."""

    name: str
    clip: str  # matches the end of a clip's path, without its suffix
    describe: Callable[[re.Match[str]], Record]
    extra: str = "(?!)"  # matches audio that comes with the corpus, but is no clip of it
    complete: Callable[[list[Record]], list[Record]] = list  # from other files
    remark: str = ""
    proof: str = ""  # must match some path, where `clip` alone would fit people's own names


_EMODB = dict(
    zip("WLEAFTN", ["anger", "boredom", "disgust", "fear", "happiness", "sadness", "neutral"], strict=True)
)
_RAVDESS = ("neutral", "calm", "happiness", "sadness", "anger", "fear", "disgust", "surprise")
_CREMA = {
    "ANG": "anger",
    "DIS": "disgust",
    "FEA": "fear",
    "HAP": "happiness",
    "NEU": "neutral",
    "SAD": "sadness",
}


def _emodb(match: re.Match[str]) -> Record:
    sex = "male" if match[1] in ("03", "10", "11", "12", "15") else "female"
    return {"label": _EMODB[match[3]], "speaker": match[1], "sex": sex, "sentence": match[2]}


def _ravdess(match: re.Match[str]) -> Record:
    return {
        "label": _RAVDESS[int(match[2]) - 1],
        "speaker": match[5],
        "sex": "male" if int(match[5]) % 2 else "female",
        "sentence": match[4],
        "intensity": "normal" if match[3] == "01" else "strong",
        "vocal_channel": "speech" if match[1] == "01" else "song",
    }


def _esd(match: re.Match[str]) -> Record:
    language = "Chinese" if int(match[4]) <= 10 else "English"
    return {
        "label": match[1],
        "speaker": match[4],
        "sentence": f"{language} {(int(match[5]) - 1) % 350 + 1}",  # each emotion repeats the same 350
        "language": language,
        "official_split": match[3] or "",
    }


def _with_crema_sexes(records: list[Record]) -> list[Record]:
    for folder in Path(records[0]["path"]).parents[:2]:
        if (file := folder / "VideoDemographics.csv").is_file():
            sexes = dict(re.findall(r'^"?(\d{4})"?,[^,]*,"?(\w+)', read_text(file), re.MULTILINE))
            return [record | {"sex": sexes.get(record.get("speaker", ""), "")} for record in records]
    return records


def _with_command_splits(records: list[Record]) -> list[Record]:
    root = Path(records[0]["path"]).parent.parent
    lists = {"dev": root / "validation_list.txt", "test": root / "testing_list.txt"}
    if not all(file.is_file() for file in lists.values()):
        return records
    splits = {str(root / name): split for split, file in lists.items() for name in read_text(file).split()}
    return [record | {"split": splits.get(record["path"], "train")} for record in records]


LAYOUTS = (
    Layout("EmoDB", r"/(03|08|09|1[0-6])([ab]\d\d)([WLEAFTN])[a-z]", _emodb),
    Layout(
        "RAVDESS",
        r"/03-(0[12])-(0[1-8])-(0[12])-(0[12])-0[12]-(\d\d)",
        _ravdess,
        extra=r"/0[12](-\d\d){6}\.mp4$",
    ),
    Layout(
        "CREMA-D",
        r"/(1\d{3})_([A-Z]{3})_(ANG|DIS|FEA|HAP|NEU|SAD)_([A-Z]{1,2})",
        lambda match: {
            "label": _CREMA[match[3]],
            "speaker": match[1],
            "sentence": match[2],
            "level": match[4],
        },
        extra="/AudioMP3/",
        complete=_with_crema_sexes,
    ),
    Layout(
        "ESD",
        r"/(Angry|Happy|Neutral|Sad|Surprise)(/(train|evaluation|test))?/(00[012]\d)_(\d{6})",
        _esd,
        remark="Its own splits share speakers, so they are not used.",
    ),
    Layout(
        "Speech Commands",
        r"/([^/]+)/([0-9a-f]{8})_nohash_\d+",
        lambda match: {"label": match[1], "speaker": match[2]},
        extra="/_background_noise_/",
        complete=_with_command_splits,
    ),
    Layout(
        "VoxCeleb",
        r"/(id\d{5})/([\w-]{11})/\d{5}",
        lambda match: {"label": match[1], "speaker": match[1], "video": match[2]},
        remark="The speakers are the classes, and the clips of one video stay together.",
    ),
    Layout(
        "FSDD",
        r"/(\d)_([a-z]+)_\d+",
        lambda match: {"label": match[1], "speaker": match[2]},
        proof="_(george|jackson|lucas|nicolas|theo|yweweler)_",
    ),
)
