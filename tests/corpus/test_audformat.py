"""Databases written by audformat itself."""

from pathlib import Path

import audformat
import pandas as pd
import pytest
from audformat import Column, Database, MiscTable, Scheme, Table, filewise_index, segmented_index

from protovox.corpus.load import ReadOptions, load_corpus


@pytest.fixture(params=["csv", "parquet"])
def saved(request, tmp_path):
    def save(db):
        db.save(str(tmp_path), storage_format=request.param)
        return tmp_path

    return save


def add(db, name, index, split=None, **columns):
    is_misc = index.names[0] != "file"
    db[name] = (MiscTable if is_misc else Table)(index, split_id=split)
    for column, values in columns.items():
        db[name][column] = Column(scheme_id=column if column in db.schemes else None)
        db[name][column].set(values)


def rows(corpus, columns):
    return corpus.table[columns.split()].fillna(-1).to_numpy().tolist()


def test_emodb_2_gives_its_speech_with_speakers_and_words(saved):
    db, names = Database("emodb"), ["03a01Wa.wav", "08a02Tb.wav"]
    add(
        db,
        "speaker",
        pd.Index([3, 8], name="speaker", dtype="Int64"),
        gender=["male", "female"],
        age=[31, 34],
    )
    db.schemes["speaker"] = Scheme("int", labels="speaker")
    db.schemes["emotion"] = Scheme(labels=["anger", "sadness"])
    db.schemes["transcription"] = Scheme(labels={"a01": "Der Lappen liegt.", "a02": "Das will sie."})
    for prefix, folder in [("", "wav"), ("laryngo.", "laryngo")]:
        index = filewise_index([f"{folder}/{name}" for name in names])
        add(db, f"{prefix}files", index, speaker=[3, 8], transcription=["a01", "a02"])
        add(db, f"{prefix}emotion", index, emotion=["anger", "sadness"])
        add(db, f"{prefix}emotion.categories.train.gold_standard", index[:1], emotion=["anger"])
        add(db, f"{prefix}emotion.categories.test.gold_standard", index[1:], emotion=["sadness"])
    corpus = load_corpus(folder := saved(db))
    corpus = corpus.take(corpus.column("path").argsort())
    assert [Path(path) for path in corpus.column("path")] == [folder / "wav" / name for name in names]
    assert rows(corpus, "label speaker sex age split sentence text") == [
        ["anger", "3", "male", "31", "train", "a01", "Der Lappen liegt."],
        ["sadness", "8", "female", "34", "test", "a02", "Das will sie."],
    ]
    assert load_corpus(folder, ReadOptions(label="gender")).labels.tolist() == ["male", "female"]
    signals = load_corpus(next(folder.glob("db.laryngo.emotion.[cp][sa]*[vt]")))
    assert {Path(path).parent.name for path in signals.column("path")} == {"laryngo"}


def test_speakers_come_from_a_second_segmented_table(saved):
    db = Database("talk")
    segments = segmented_index(["a.wav"] * 4, ["0s", "2s", "3s", "5s"], ["2s", "3s", "4.1s", "9s"])
    add(db, "emotion", segments, emotion=["joy", "anger", "joy", "joy"])
    turns = segmented_index(["a.wav"] * 3, ["0s", "2s", "7s"], ["2s", "7s", "9s"])
    add(db, "turns", turns, speaker=["ann", "bob", "cy"], transcription=["hello", "a long turn", "bye"])
    assert rows(load_corpus(saved(db)), "end speaker text") == [
        [2, "ann", "hello"],
        [3, "bob", ""],
        [4.1, "bob", ""],
        [9, "", ""],  # two people speak in it
    ]


def test_segments_that_all_start_at_zero_and_schemes_with_labels(saved):
    db = Database("coded")
    db.schemes["emotion"] = Scheme("int", labels={0: "calm", 1: "angry"})
    db.schemes["spk"] = Scheme(labels={"s1": {"gender": "female"}, "s2": {"gender": "male", "age": 40}})
    db.splits["held"] = audformat.Split("test")
    index = segmented_index(["a.wav", "b.wav"], ["0s", "0s"], ["1.5s", pd.NaT])
    add(db, "labels", index, split="held", emotion=[1, 0])
    add(db, "files", filewise_index(["a.wav", "b.wav"]), spk=["s1", "s2"])
    assert rows(load_corpus(saved(db)), "start end label speaker sex age split") == [
        [0, 1.5, "angry", "s1", "female", "", "test"],
        [0, -1, "calm", "s2", "male", "40", "test"],
    ]


def test_without_labels_the_segments_are_the_clips(saved):
    db = Database("plain")
    add(db, "files", filewise_index(["a.wav"]), speaker=["ann"])
    add(db, "parts", segmented_index(["a.wav"] * 2, ["0s", "1s"], ["1s", "2s"]), loudness=[0.5, 0.7])
    assert rows(load_corpus(saved(db), labelled=False), "start speaker") == [[0, "ann"], [1, "ann"]]
