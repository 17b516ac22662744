import json
import re

import openpyxl
import pandas as pd
import pytest

from protovox.corpus.load import ReadOptions, load_corpus
from protovox.errors import InputError

CLEAN = """\
path,start,end,label,speaker,sex
a/x.wav,0.5,1.125,colère,03,male
a/y y.wav,0,2,NA,08,female
b/müde.wav,1.25,3.5,0,NA,male
"""
ROWS = [line.split(",") for line in CLEAN.splitlines()]


def with_header(header):
    return header + CLEAN[CLEAN.index("\n") :]


def decimal_commas(separator):
    return re.sub(r"(\d)\.(\d)", r"\1,\2", CLEAN.replace(",", separator))


TEXTS = {
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": decimal_commas(";"),
    "separator line": "sep=;\n" + decimal_commas(";"),
    "quoted decimal commas": re.sub(r"(\d)\.(\d+)", r'"\1,\2"', CLEAN),
    "title": 'Audio,,,,,\n"Study 3, with labels\n\n' + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,,,,\n"),
    "comment and total": CLEAN.replace("a/y", "# checked\na/y") + "Total,,6.6\n",
    "repeated header": CLEAN.replace("b/", ",".join(ROWS[0]) + "\nb/"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "backslashes": CLEAN.replace("/", "\\"),
    "windows drive": re.sub(r"\n([ab])/", r"\nD:\\Study\\\1\\", CLEAN),
    "paths in capitals": CLEAN.replace("a/x.wav", "A/X.WAV"),
    "accents apart": CLEAN.replace("ü", "u\u0308"),
    "no suffixes": CLEAN.replace(".wav", ""),
    "spaces": CLEAN.replace(",", "\xa0 , "),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "index column": "".join(f"{row or ''},{line}" for row, line in enumerate(CLEAN.splitlines(True))),
    "capitals": with_header("PATH,Start,End,Label,Speaker,SEX"),
    "other names": with_header("File Name,Start (s),end_time,emotion,speaker_id,gender"),
    "onsets": with_header("audio,onset,offset,class,spk,sex"),
    "sexes": CLEAN.replace(",female", ",F").replace(",male", ",M"),
    "clock times": CLEAN.replace(",0.5,", ",0:00:00.5,").replace(",3.5,", ",00:03.500,"),
}


@pytest.fixture
def folder(tree):
    return tree("corpus", "a/x.wav", "a/y y.wav", "b/müde.wav")


def assert_is_the_corpus(path):
    assert load_corpus(path).table.to_dict("list") == {
        "path": [str(path.parent / name) for name in ("a/x.wav", "a/y y.wav", "b/müde.wav")],
        "start": [0.5, 0, 1.25],
        "end": [1.125, 2, 3.5],
        "label": ["colère", "NA", "0"],
        "speaker": ["03", "08", "NA"],
        "sex": ["male", "female", "male"],
    }


@pytest.mark.parametrize("form", TEXTS)
def test_text_as_people_save_it_gives_the_same_corpus(folder, form):
    (folder / "list.csv").write_bytes(TEXTS[form].encode())
    assert_is_the_corpus(folder / "list.csv")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_encodings_give_the_same_corpus(folder, encoding):
    (folder / "list.txt").write_bytes(decimal_commas("\t").encode(encoding))
    assert_is_the_corpus(folder / "list.txt")


@pytest.mark.parametrize(("encoding", "label"), [("cp1251", "радость"), ("cp1252", "niño")])
def test_a_code_page_is_a_guess_that_the_user_is_shown(folder, encoding, label):
    (folder / "list.csv").write_bytes(("path,label\n" + f"a/x.wav,{label}\n" * 9).encode(encoding))
    corpus = load_corpus(folder / "list.csv")
    assert corpus.classes == [label]
    assert label in corpus.notes[0] and "CSV UTF-8" in corpus.notes[0]


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("cp1250", "złość radość lęk"),
        ("cp1250", "gniew radość"),
        ("cp1250", "hněv smutek"),
        ("gbk", "生气 高兴"),
    ],
)
def test_another_code_page_is_refused_instead_of_misspelt(folder, encoding, labels):
    text = "path;label\n" + "".join(f"a/x.wav;{label}\n" for label in labels.split() * 4)
    (folder / "list.csv").write_bytes(text.encode(encoding))
    with pytest.raises(InputError, match=r"encoding is uncertain.*cp1250"):
        load_corpus(folder / "list.csv")


def test_json_and_parquet_give_the_same_corpus(folder):
    table = pd.DataFrame(ROWS[1:], columns=ROWS[0]).astype({"start": float, "end": float})
    records = table.to_dict("records")
    records[2]["label"] = 0
    (folder / "a.jsonl").write_text("\n\n".join(map(json.dumps, records)))
    (folder / "a.json").write_text(json.dumps(records, indent=2))
    table.astype({"label": "category"}).set_index("path").to_parquet(folder / "a.parquet")
    for name in ("a.jsonl", "a.json", "a.parquet"):
        assert_is_the_corpus(folder / name)


def test_a_workbook_gives_what_its_cells_show(folder):
    book = openpyxl.Workbook()
    book.active.append(["File", "made in May"])
    sheet = book.create_sheet("clips")
    for row in (["Study 3"], [], ROWS[0], ["a\\x.wav", 0.5, 1.125, "colère", 3, "m"], ROWS[2], [], ROWS[3]):
        sheet.append([None, *row])
    sheet["F4"].number_format, sheet["E7"] = "00", 0
    book.save(folder / "a.xlsx")
    assert_is_the_corpus(folder / "a.xlsx")
    sheet.merge_cells("F4:F5")
    book.save(folder / "a.xlsx")
    assert list(load_corpus(folder / "a.xlsx").column("speaker")) == ["03", "03", "NA"]
    book.copy_worksheet(sheet)["E7"] = 1
    book.save(folder / "a.xlsx")
    with pytest.raises(InputError, match="several sheets"):
        load_corpus(folder / "a.xlsx")


@pytest.mark.parametrize(
    "header",
    ["path,label,start_ms,end_ms\na/x.wav,a,500,1250", "path,label,offset,duration\na/x.wav,a,0.5,0.75"],
)
def test_other_ways_to_give_a_segment(folder, header):
    (folder / "list.csv").write_text(header)
    (clip,) = load_corpus(folder / "list.csv").clips
    assert (clip.start_s, clip.end_s) == (0.5, 1.25)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("path,label\n", "lists no clips"),
        (CLEAN.split("\n", 1)[1], "no header"),
        (CLEAN.replace("0.5", "0,5"), "line 2 has 7 cells"),
        (CLEAN.replace("1.125", '"1,125"'), "line 2.*decimals or thousands"),
        (CLEAN.replace("colère", '"colère'), "line 2.*quote"),
        (CLEAN.replace(",NA,08", ",,08"), "line 3: no label"),
        (CLEAN.replace("a/y y.wav", ""), "line 3 names no file"),
        (CLEAN.replace(",08,", ",#N/A,"), "line 3: the speaker is #N/A"),
        (CLEAN.replace("3.5", "1"), "line 4: the end"),
        (CLEAN.replace("3.5", "soon"), 'line 4: end is "soon"'),
        (with_header("path,start,end,emotion,speaker,class"), '"emotion", "class".*--label'),
        (with_header("path,start,end,label,speaker,Label"), "could be in"),
        (with_header("path,start,end,mood,speaker,sex"), "no labels.*mood.*--label"),
    ],
)
def test_an_ambiguous_or_broken_manifest_gets_its_cause(folder, text, cause):
    (folder / "list.csv").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=rf"list\.csv.*{cause}"):
        load_corpus(folder / "list.csv")


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.jsonl", "a.pkl", "a.csv"])
def test_a_file_that_is_not_what_it_is_called_is_named(folder, name):
    (folder / name).write_bytes(bytes(range(256)))
    with pytest.raises(InputError, match=name):
        load_corpus(folder / name)


def test_of_a_file_name_and_a_full_path_the_one_that_exists_is_taken(folder):
    (folder / "list.csv").write_text("file_name,audio,label\nx.wav,a/x.wav,joy")
    assert load_corpus(folder / "list.csv").clips[0].audio == folder / "a" / "x.wav"


def test_phones_keep_their_classes(data):
    corpus = load_corpus(data / "emodb" / "phones.csv")
    assert (len(corpus), len(corpus.classes)) == (10_155, 29)
    assert {"E", "e"} <= set(corpus.classes)
    assert load_corpus(data / "emodb" / "phones.csv", ReadOptions(classes=["E", "a"])).classes == ["E", "a"]


def test_options_choose_rename_and_pick_labels(data):
    by_sex = load_corpus(data / "emodb", ReadOptions(label="Gender"))
    assert by_sex.classes == ["female", "male"] and by_sex.table["original_label"][0] == "anger"
    options = ReadOptions(label_map={"Anger": "high", "happiness": "high"}, classes=["high", "Sadness"])
    assert load_corpus(data / "emodb", options).table["label"].value_counts().to_dict() == {
        "high": 198,
        "sadness": 62,
    }
    for options, cause in [
        (ReadOptions(label="mood"), "no column"),
        (ReadOptions(classes=["joy"]), "no class"),
    ]:
        with pytest.raises(InputError, match=cause):
            load_corpus(data / "emodb", options)


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ("corpus.MAX_ROWS", "over 2 clips"),
        ("corpus.MAX_MANIFEST_BYTES", "may hold"),
        ("load.MAX_CLASSES", "3 classes"),
    ],
)
def test_a_manifest_past_a_limit_is_refused(folder, monkeypatch, limit, message):
    (folder / "list.csv").write_text(CLEAN, encoding="utf-8")
    monkeypatch.setattr(f"protovox.corpus.{limit}", 2)
    with pytest.raises(InputError, match=message):
        load_corpus(folder / "list.csv")
