"""The lists of TTS tools, SpeechBrain's manifests, and texts beside plain folders."""

import csv
import json
import random
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import soundfile

from protovox.corpus.load import load_corpus, load_sets
from protovox.corpus.write import write_manifest
from protovox.errors import InputError

IDS = ["u-01", "u-02", "u-03"]
TEXTS = ['"Stop," he said, and left.', "Open the audio file, please", 'She was "not at all sure']
WAVS = [f"wavs/{name}.wav" for name in IDS]


def lines(form, texts=TEXTS):
    return "".join(form.format(id=name, text=text) + "\n" for name, text in zip(IDS, texts, strict=True))


def read(source):
    return load_corpus(source, labelled=None)


def assert_has_the_texts(corpus, root, texts=TEXTS):
    assert list(corpus.column("path")) == [str(root / name) for name in WAVS]
    assert list(corpus.column("text")) == texts and not corpus.classes


LISTS = {
    "LJSpeech": ("", "{id}|{text} 1|{text}", {}),
    "LJSpeech without raw text": ("", "{id}||{text}", {}),
    "Piper": ("", "{id}|{text}", {}),
    "Piper with speakers": ("", "{id}.wav|Ann Lee|{text}", {"speaker": "Ann Lee"}),
    "VITS": ("", "DUMMY1/{id}.wav|{text}", {}),
    "VITS with speakers": ("", "wavs/{id}.wav|07|{text}", {"speaker": "07"}),
    "StyleTTS": ("", "{id}.wav|{text}|3", {"speaker": "3"}),
    "Coqui": ("audio_file|text|speaker_name\n", "wavs/{id}.wav|{text}|ann", {"speaker": "ann"}),
    "F5-TTS": ("audio_file|text\n", "/home/ann/set/wavs/{id}.wav|{text}", {}),
    "Seed-TTS": ("", "{id}|What the prompt says.|prompts/p.wav|{text}", {"reference": "prompts/p.wav"}),
    "Seed-TTS with originals": (
        "",
        "{id}|What the prompt says.|prompts/p.wav|{text}|truth/{id}.wav",
        {"reference": "prompts/p.wav"},
    ),
    "Seed-TTS without prompt text": ("", "{id}|{text}|prompts/p.wav", {"reference": "prompts/p.wav"}),
    "Seed-TTS with a header": (
        "utt|prompt_text|prompt_wav|gt_text\n",
        "{id}|What it says.|prompts/p.wav|{text}",
        {"reference": "prompts/p.wav"},
    ),
    "ids with a header": ("id\ttext\n", "{id}\t{text}", {}),
    "tabs": ("", "{id}\t{text}", {}),
    "spaces": ("", "{id} {text}", {}),
    "spaces with a header": ("id text\n", "{id} {text}", {}),
    "commas": ("", "{id},{text}", {}),
    "text first": ("", "{text}|{id}.wav", {}),
    "a title": ("Sentences of May\n\n", "{id}|{text}", {}),
}


@pytest.mark.parametrize("tool", LISTS)
def test_a_tts_list_gives_its_clips_and_texts(tree, tool):
    header, form, more = LISTS[tool]
    root = tree("set", *WAVS, "prompts/p.wav", ("meta.lst", header + lines(form)))
    corpus = read(root / "meta.lst")
    assert_has_the_texts(corpus, root)
    for column in ("speaker", "reference"):
        values = {value.removeprefix(f"{root}/") for value in corpus.column(column)}
        assert values == {more.get(column, "")}


def test_a_list_finds_its_audio_from_the_recipes_root_and_keeps_a_missing_clip(tree):
    root = tree("recipe", *WAVS[:2], "other/u-03.wav", ("lists/val.txt", lines("wavs/{id}.wav|{text}")))
    assert_has_the_texts(read(root / "lists" / "val.txt"), root)
    (root / "val.txt").write_text(lines("{id}|{text}"))
    assert [Path(path).parent.name for path in read(root / "val.txt").column("path")] == ["wavs"] * 3


def test_a_list_that_fits_two_folders_or_none_is_refused(tree):
    root = tree("runs", "a/u-01.wav", "b/u-01.wav", ("texts.txt", lines("{id}|{text}")))
    with pytest.raises(InputError, match=r'could be "a/u-01.wav", "b/u-01.wav"'):
        read(root / "texts.txt")
    with pytest.raises(InputError, match="no audio of those names"):
        read(tree("empty", ("texts.txt", lines("{id}|{text}"))) / "texts.txt")


def test_a_line_with_other_columns_is_named(tree):
    root = tree("set", *WAVS, ("a.txt", lines("{id}|ann|{text}").replace("u-02|ann", "u-02")))
    with pytest.raises(InputError, match="line 2 has 2 cells"):
        read(root / "a.txt")


@pytest.mark.parametrize(
    "files",
    [
        [(f"wavs/{name}.txt", text + "\n") for name, text in zip(IDS, TEXTS, strict=True)],
        [(f"wavs/{name}.lab", text) for name, text in zip(IDS, TEXTS, strict=True)],
        [(f"txt/{name}.txt", text) for name, text in zip(IDS, TEXTS, strict=True)],
        [("metadata.csv", lines("{id}|{text}|{text}"))],
        [("anything.txt", lines("{id}.wav {text}"))],
        [("wavs/text", lines("{id} {text}"))],
        [("texts.json", json.dumps(dict(zip(IDS, TEXTS, strict=True))))],
        [("../set.tsv", lines("{id}\t{text}")), ("../texts.txt", lines("{id}|Something else, this."))],
        [("../sentences.txt", lines("{id}|{text}"))],
        [("meta.lst", lines("{id}|The prompt says so.|prompt-wavs/p.wav|{text}")), "prompt-wavs/p.wav"],
    ],
    ids=lambda files: files[0][0],
)
def test_a_plain_folder_takes_its_texts_from_files_in_or_beside_it(tree, files):
    root = tree("runs/set", *WAVS, *files)
    assert_has_the_texts(read(root), root)


def test_what_is_no_transcript_of_the_folder_is_not_taken(tree):
    alignments = [(f"wavs/{name}.lab", "0 1200000 sil\n1200000 1900000 a\n") for name in IDS]
    others = [("../texts.txt", lines("real/{id}.wav|{text}")), ("labels.txt", lines("{id} joy"))]
    assert "text" not in read(tree("runs/set", *WAVS, *alignments, *others)).table
    rivals = [("a.txt", lines("{id}|{text}")), ("b.txt", lines("{id}|{text}", TEXTS[::-1]))]
    corpus = read(tree("two", *WAVS, *rivals))
    assert "text" not in corpus.table and "different ones" in corpus.notes[-1]


def test_texts_without_audio_and_audio_without_text_are_reported(tree):
    notes = " ".join(read(tree("set", *WAVS[:2], "wavs/x.wav", ("a.txt", lines("{id}|{text}")))).notes)
    assert 'no audio for 1 text, such as "u-03"' in notes and "no text for 1 clip" in notes


def test_ljspeech_and_two_plain_folders_need_no_labels(tree):
    names = [f"LJ001-000{number}" for number in (1, 2, 3)]
    manifest = "".join(f"{name}|{text}|{text}\n" for name, text in zip(names, TEXTS, strict=True))
    root = tree("LJSpeech-1.1", ("metadata.csv", manifest), *(f"wavs/{name}.wav" for name in names))
    sets = [tree("a", *(f"{name}.wav" for name in names)), tree("b", f"{names[2]}_gen.flac")]
    real, (first, second) = load_sets(root, sets, labelled=None)
    assert list(real.column("text")) == list(first.column("text")) == TEXTS
    assert list(second.column("text")) == TEXTS[2:] and second.distinct("speaker") == ["LJ"]
    assert list(read(root / "wavs").column("text")) == TEXTS


def test_the_prompts_of_librispeech_pc_are_real_clips(tree):
    files = ["19/198/19-198-0001.flac", ("19/198/19-198.trans.txt", "19-198-0001 IT WAS SO\n")]
    row = "19-198-0001\t4.2\tIt was so.\t19-198-0002\t5.1\tAnd it is not.\n"
    real, generated = tree("test-clean", *files), tree("f5", "19-198-0002.wav", ("cross.lst", row))
    for source in (generated, generated / "cross.lst"):
        (found,) = load_sets(real, source, labelled=None)[1]
        assert found.table[["text", "reference"]].to_numpy().tolist() == [
            ["And it is not.", str(real / files[0])]
        ]


READ_SPEECH = {
    "LibriSpeech": [
        *(f"dev-clean/{speaker}/1/{speaker}-1-0000.flac" for speaker in (19, 26)),
        ("dev-clean/19/1/19-1.trans.txt", "19-1-0000 One\n"),
        ("dev-clean/26/1/26-1.trans.txt", "26-1-0000 Two\n"),
        ("SPEAKERS.TXT", ";ID |SEX| SUBSET\n19 | F | dev-clean\n26 | M | dev-clean\n"),
    ],
    "LibriTTS": [
        *(f"dev-clean/{speaker}/{speaker}0/{speaker}_{speaker}0_000001_000000.wav" for speaker in (19, 26)),
        ("dev-clean/19/190/19_190_000001_000000.normalized.txt", "One"),
        ("dev-clean/19/190/19_190_000001_000000.original.txt", "1"),
        ("dev-clean/26/260/26_260_000001_000000.normalized.txt", "Two"),
        ("SPEAKERS.txt", "19 | F | dev-clean\n26 | M | dev-clean\n"),
    ],
    "VCTK": [
        *(f"wav48_silence_trimmed/{who}/{who}_001_mic{mic}.flac" for who in ("p225", "p226") for mic in "12"),
        ("txt/p225/p225_001.txt", "One\n"),
        ("txt/p226/p226_001.txt", "Two\n"),
        ("speaker-info.txt", "ID  AGE  GENDER\np225  23  F  English\np226  22  M  English\n"),
    ],
}


@pytest.mark.parametrize("name", READ_SPEECH)
def test_read_speech_has_speakers_and_texts_and_classes_only_if_needed(tree, name):
    root = tree(name, *READ_SPEECH[name])
    speakers = ["p225", "p226"] if name == "VCTK" else ["19", "26"]
    for folder in (root, root / READ_SPEECH[name][0].partition("/")[0]):
        corpus = read(folder)
        assert corpus.table[["speaker", "text", "sex"]].to_numpy().T.tolist() == [
            speakers,
            ["One", "Two"],
            ["female", "male"],
        ]
        assert not corpus.classes and load_corpus(folder).classes == speakers


def test_speechbrain_counts_samples_from_a_placeholder(tree):
    root = tree("recipe", "data/spk/", "results/save/")
    for name, rate in (("a", 8000), ("b", 22050)):
        soundfile.write(root / "data" / "spk" / f"{name}.wav", np.zeros(3 * rate), rate)
    spans = {"a": (4000, 16000), "b": (0, 22050)}
    table = "".join(f"{name},3.0,$data_root/spk/{name}.wav,{a},{b},s1\n" for name, (a, b) in spans.items())
    keyed = {
        name: {"wav": {"file": f"{{data_root}}/data/spk/{name}.wav", "start": a, "stop": b}, "spk_id": "s1"}
        for name, (a, b) in spans.items()
    }
    (root / "train.csv").write_text("ID,duration,wav,start,stop,spk_id\n" + table)
    (root / "results" / "save" / "train.json").write_text(json.dumps(keyed, indent=2))
    for manifest in ("train.csv", "results/save/train.json"):
        clips = read(root / manifest).clips
        assert [(clip.audio.name, clip.start_s, clip.end_s) for clip in clips] == [
            ("a.wav", 0.5, 2),
            ("b.wav", 0, 1),
        ]
    (root / "gaps.csv").write_text("wav,start,stop\ndata/spk/a.wav,4000.0,16000.0\n")
    assert read(root / "gaps.csv").clips[0].end_s == 2
    (root / "seconds.csv").write_text("ID,wav,start,stop\nu,data/spk/a.wav,1,2\n")
    assert read(root / "seconds.csv").clips[0].end_s == 2
    (root / "twice.json").write_text('{"u": {"wav": "a.wav"}, "u": {"wav": "b.wav"}}')
    with pytest.raises(InputError, match='two entries called "u"'):
        read(root / "twice.json")


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize(
    "texts", [['"one', "two", "three"], ['"one', "two", 'three"'], ["one", "two", '"three']]
)
def test_a_stray_quote_swallows_no_row(tree, separator, texts):
    text = ("path,label,text\n" + lines("wavs/{id},a,{text}", texts)).replace(",", separator)
    assert list(read(tree("set", *WAVS, ("metadata.csv", text))).column("text")) == texts


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('path,text\nu-01,"one\nu-02,"two, or so"\nu-03,three\n', "line 2: a double quote"),
        ('path,text\n"u-01,one\nu-02",two\n', "line 2: a double quote"),
        ("u-01.wav,a\npath,label\nu-02.wav,b\n", "line 1 names a clip above the header"),
    ],
)
def test_rows_that_cannot_be_told_apart_are_refused(tree, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tree("set", *WAVS, ("metadata.csv", text)))


def test_a_row_that_looks_like_a_remark_is_kept_or_reported(tree):
    root = tree("set", *WAVS, ("a.csv", "text,path\n#1 hit,wavs/u-01\nso,wavs/u-02"))
    assert len(read(root / "a.csv")) == 2
    (root / "b.csv").write_text("path,text\nwavs/u-01.wav,one\n#wavs/u-02,two\nwavs/u-03,three")
    corpus = read(root / "b.csv")
    assert len(corpus) == 2 and "line 3" in corpus.notes[0]


PIECES = [
    *['"', '""', "'", ",", ";", "\\", " #", "=1+1", "-x", "@a", "NA", "null", "3.0", "007", "{a}", "$a"],
    *["złość", "радость", "今天下雨", "مرحبا", "e\u0301", "😀", "\u2028x", "audio", "file", "path", "text"],
]


def _pandas(separator, **options):
    return lambda table, path: table.to_csv(path, sep=separator, index=False, **options)


def _plain(separator, header=False):
    def write(table, path):
        rows = [list(table)] * header + table.to_numpy().tolist()
        path.write_text("".join(separator.join(row) + "\n" for row in rows), encoding="utf-8")

    return write


def _workbook(table, path):
    book = openpyxl.Workbook()
    for row in [list(table), *table.to_numpy().tolist()]:
        book.active.append(row)
    for (cell,) in book.active.iter_rows(min_col=2):
        cell.data_type = "s"
    book.save(path)


def _keyed(table, path):
    path.write_text(json.dumps(table.rename(columns={"path": "wav"}).to_dict("index")))


# Each has its file, its usual writer, and what the format lets a text hold besides the PIECES.
WRITERS = {
    "csv": ("a.csv", _pandas(","), "\n\t|"),
    "csv, all in quotes": ("a.csv", _pandas(",", quoting=csv.QUOTE_ALL), "\n\t|"),
    "Excel's csv": ("a.csv", _pandas(";", encoding="utf-8-sig", lineterminator="\r\n"), "\n\t|"),
    "Excel's Unicode text": ("a.txt", _pandas("\t", encoding="utf-16"), "\n\t|"),
    "bars by pandas": ("a.csv", _pandas("|"), "\n\t|"),
    "bars by pandas, no header": ("a.csv", _pandas("|", header=False), "\t"),
    "csv, no header": ("texts.csv", _pandas(",", header=False), ""),
    "Protovox": ("a.csv", write_manifest, "\n\t|"),
    "Common Voice": ("a.tsv", _plain("\t", header=True), "|"),
    "F5-TTS": ("a.csv", _plain("|", header=True), "\t"),
    "Piper": ("a.csv", _plain("|"), "\t"),
    "id text": ("text", _plain(" "), ""),
    "jsonl": ("a.jsonl", lambda table, path: table.to_json(path, orient="records", lines=True), "\n\t|"),
    "json": ("a.json", lambda table, path: table.to_json(path, orient="records", force_ascii=False), "\n\t|"),
    "SpeechBrain": ("a.json", _keyed, "\n\t|"),
    "parquet": ("a.parquet", lambda table, path: table.to_parquet(path), "\n\t|"),
    "xlsx": ("a.xlsx", _workbook, "\n\t|"),
}


@pytest.mark.parametrize("form", WRITERS)
def test_every_row_of_awkward_text_is_read_back(tree, form):
    name, write, more = WRITERS[form]
    root = tree("set", *(f"wavs/c{row}.wav" for row in range(30)))
    for seed in range(25):
        rng = random.Random(seed)
        rows, suffix = rng.randint(3, 30), rng.choice(["", ".wav"])
        texts = [
            "".join(
                piece + rng.choice(["", " ", " so "]) for piece in rng.choices([*PIECES, *more], k=6)
            ).strip()
            + rng.choice(["", '"', "."])
            for _ in range(rows)
        ]
        if form != "Protovox":  # an apostrophe before a formula is the escape that reading undoes
            texts = [text.lstrip("' \n\t\u2028") for text in texts]
        (root / name).unlink(missing_ok=True)
        write(
            pd.DataFrame({"path": [f"wavs/c{row}{suffix}" for row in range(rows)], "text": texts}),
            root / name,
        )
        corpus = read(root / name)
        assert list(corpus.column("path")) == [str(root / f"wavs/c{row}.wav") for row in range(rows)], seed
        assert list(corpus.column("text")) == texts, seed


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("u-01|7|seven\nu-02|8|eight", {"raw_text": ["7", "8"], "text": ["seven", "eight"]}),
        (
            "u-01|sad|So it is.\nu-02|angry|Is it so?",
            {"label": ["sad", "angry"], "text": ["So it is.", "Is it so?"]},
        ),
        ("u-01|\nu-02|So it is.", {"text": ["", "So it is."]}),
        ("u-01\tgood day\nu-02\tgood night", {"text": ["good day", "good night"]}),
    ],
)
def test_short_cells_of_a_list_get_the_right_columns(tree, text, columns):
    table = read(tree("set", *WAVS, ("metadata.csv", text))).table
    assert table.drop(columns=["path", "sentence"]).to_dict("list") == columns


def test_labels_and_prose_are_not_taken_for_texts(tree):
    root = tree(
        "set",
        "1.wav",
        "2.wav",
        ("notes.txt", "This is a corpus.\n1 speaker says it all.\nCite it if you can."),
    )
    assert "text" not in read(root).table
    (root / "a.csv").write_text("1.wav|angry\n2.wav|sad")
    with pytest.raises(InputError, match="no header"):
        read(root / "a.csv")
