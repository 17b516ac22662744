"""Corpora of read speech. They name their speakers and have texts, but they have no classes."""

from pathlib import Path

from protovox.corpus.layouts.named import Layout, Record
from protovox.corpus.manifests.decoding import read_text
from protovox.corpus.transcripts import read_transcript

_NO_CLASSES = "It has no classes but its speakers."


def _with_vctk_texts(records: list[Record]) -> list[Record]:
    """The audio is in ROOT/wav48/SPEAKER/, and the texts are in ROOT/txt/SPEAKER/."""
    root = Path(records[0]["path"]).parent.parent.parent
    table = root / "speaker-info.txt"
    lines = [line.split() for line in read_text(table).split("\n")] if table.is_file() else []
    # The columns are id, age and sex. The first edition leaves the "p" out of the ids.
    sexes = {cells[0].lstrip("p"): cells[2] for cells in lines if len(cells) > 2}
    for record in records:
        if speaker := record.get("speaker"):
            name = Path(record["path"]).stem.removesuffix("_mic1").removesuffix("_mic2")
            record["text"] = read_transcript(root / "txt" / speaker / f"{name}.txt")
            record["sex"] = sexes.get(speaker.lstrip("p"), "")
    return records


def _with_librivox_sexes(records: list[Record]) -> list[Record]:
    """The audio is in ROOT/SUBSET/SPEAKER/CHAPTER/, and ROOT has a table whose rows start "id | sex"."""
    root = Path(records[0]["path"]).parent.parent.parent.parent
    for table in (root / "SPEAKERS.TXT", root / "SPEAKERS.txt"):
        if table.is_file():
            lines = [line.split("|") for line in read_text(table).split("\n")]
            sexes = {cells[0].strip(): cells[1].strip() for cells in lines if len(cells) > 1}
            return [record | {"sex": sexes.get(record.get("speaker", ""), "")} for record in records]
    return records


LAYOUTS = (
    Layout(
        "LibriSpeech",
        r"/(\d+)/(\d+)/\1-\2-\d{4}",
        lambda match: {"speaker": match[1], "chapter": match[2]},
        complete=_with_librivox_sexes,
        remark=_NO_CLASSES,
    ),
    Layout(
        "LibriTTS",
        r"/(\d+)/(\d+)/\1_\2_\d{6}_\d{6}",
        lambda match: {"speaker": match[1], "chapter": match[2]},
        complete=_with_librivox_sexes,
        remark=_NO_CLASSES,
    ),
    Layout(
        "VCTK",
        r"/(p[23]\d\d|s5)/\1_\d{3}(_mic1)?",
        lambda match: {"speaker": match[1]},
        extra=r"_mic2\.\w+$",
        complete=_with_vctk_texts,
        remark=f"{_NO_CLASSES} Of its two microphones, the first is used.",
    ),
)
