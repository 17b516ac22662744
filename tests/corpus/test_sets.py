from pathlib import Path

import pandas as pd
import pytest

from protovox.corpus.load import ReadOptions, load_sets
from protovox.errors import InputError


@pytest.fixture
def real(tree):
    rows = [
        "w/0_george_1.wav,anger,03,s1",
        "w/0_george_10.wav,sadness,08,s2",
        "w/0011_000351.wav,anger,09,s3",
    ]
    manifest = "\n".join(["path,label,speaker,sentence", *rows])
    return tree("real", ("metadata.csv", manifest), *(row.split(",")[0] for row in rows))


def one_set(real, candidate, **options):
    return load_sets(real, candidate, ReadOptions(**options))[1][0]


def names(corpus, column):
    return [Path(path).name for path in corpus.column(column)]


def test_labels_and_speakers_take_the_real_spelling(real):
    found = one_set(real, {"path": ["a.wav", "b.wav"], "label": ["Anger", "sadness"], "speaker": [3, 77]})
    assert list(found.labels) == ["anger", "sadness"] and list(found.column("speaker")) == ["03", "77"]


def test_labels_that_differ_only_in_case_are_never_merged():
    def phones(*labels):
        return {"path": [f"{row}.wav" for row in range(len(labels))], "label": labels}

    assert list(one_set(phones("E", "e", "a"), phones("e", "E", "A")).labels) == ["e", "E", "a"]
    for real, candidate in [(phones("e", "a"), phones("E", "e")), (phones("Ab", "aB"), phones("ab"))]:
        with pytest.raises(InputError, match="lacks"):
            one_set(real, candidate)


def test_an_unknown_label_gets_the_map_that_fixes_it(real, tree):
    candidate = tree("tts", "Angry/0_george_10.wav", "sad/b.wav")
    with pytest.raises(InputError, match="--map Angry=anger,sad=sadness"):
        one_set(real, candidate)
    assert list(one_set(real, candidate, label_map={"angry": "anger", "sad": "sadness"}).labels) == [
        "anger",
        "sadness",
    ]
    picked = one_set(real, candidate, label_map={"Angry": "anger"}, classes=["anger"])
    assert list(picked.labels) == ["anger"] and '"sad"' in picked.notes[-1]


def test_unlabelled_candidates_inherit_from_the_clip_whose_name_they_carry(real, tree):
    found = one_set(
        real, tree("ckpt_50k", "wavs/0011_000351.flac", "wavs/0_george_10_gen.wav", "wavs/gen-0_george_1.wav")
    )
    assert names(found, "named_after") == ["0011_000351.wav", "0_george_10.wav", "0_george_1.wav"]
    assert found.table[["label", "speaker", "sentence"]].to_numpy().tolist() == [
        ["anger", "09", "s3"],
        ["sadness", "08", "s2"],
        ["anger", "03", "s1"],
    ]
    assert "source" not in found.table


def test_a_name_fills_only_what_is_missing(real, tree):
    found = one_set(real, tree("converted", "voice1/sadness/0011_000351.wav"))
    assert found.table[["label", "speaker"]].to_numpy().tolist() == [["sadness", "09"]]


@pytest.mark.parametrize("name", ["0011_0003510.wav", "0_george_1_to_0011_000351.wav"])
def test_a_name_with_no_or_two_real_names_gives_no_label(real, tree, name):
    with pytest.raises(InputError, match=f"no label.*{name}"):
        one_set(real, tree("tts", "wavs/0011_000351.wav", f"wavs/{name}"))


def corpus(folder, paths, labels, **more):
    return {"path": [f"/{folder}/{path}.wav" for path in paths.split()], "label": list(labels), **more}


@pytest.mark.parametrize("paths", ["00 01", "sample_7 sample_8", "a/1 b/1", "wavs/spk1_001 wavs/spk1_002"])
def test_a_bare_counter_names_a_real_clip_only_with_the_same_text(paths):
    real = corpus("real", paths, "ab", speaker=list("xy"), text=["One.", "Two."])
    found = one_set(real, corpus("tts", paths, "ab"))
    assert list(found.table) == ["path", "label"] and "only numbered like real ones" in found.notes[0]
    found = one_set(real, corpus("tts", paths, "ab", text=["one", "three"]))
    assert list(found.column("speaker")) == ["x", ""]


def test_a_counter_behind_a_name_holds_unless_the_set_contradicts_it():
    real = corpus("real", "ann-01 ann-02 ann-03", "aab", speaker=list("xyz"))
    assert list(one_set(real, corpus("tts", "ann-01 ann-03", "ab")).column("speaker")) == ["x", "z"]
    assert "speaker" not in one_set(real, corpus("tts", "ann-01 ann-02", "ab")).table
    assert "named_after" not in one_set(real, corpus("tts", "ann-01 ann-03", "ab", speaker="q")).table


def test_voices_that_are_counted_from_one_are_not_the_real_speakers():
    real = corpus("real", "ann bob", "ab", speaker=["01", "02"])
    found = one_set(real, corpus("tts", "x y", "ab", speaker=[1, 2]))
    assert list(found.column("speaker")) == ["1", "2"] and '"1" as "01"' in found.notes[0]
    found = one_set(real, corpus("tts", "x y", "ab", speaker=[1, 2], source=["ann", "bob"]))
    assert list(found.column("speaker")) == ["01", "02"]


def test_a_repeated_file_name_is_told_apart_by_its_folders():
    real = {"path": ["/r/p225/001.wav", "/r/p226/001.wav"], "label": ["a", "b"]}
    assert list(one_set(real, {"path": ["/t/p226/001.wav", "/t/p225_001_gen.wav"]}).labels) == ["b", "a"]


def test_a_source_in_any_spelling_becomes_the_real_path(real, tree):
    target = real / "w" / "0_george_1.wav"
    spellings = [
        target,
        "../real/w/0_george_1.wav",
        "w\\0_george_1.wav",
        "0_george_1.wav",
        "0_george_1",
        "lost.wav",
        "",
    ]
    lines = [f"{row}.wav,anger,{source},03" for row, source in enumerate(spellings)]
    found = one_set(real, tree("aug", ("metadata.csv", "\n".join(["path,label,source,trained_on", *lines]))))
    assert list(found.column("source")) == [str(target)] * 5 + ["lost.wav", ""]
    assert "lost.wav" in found.notes[0] and set(found.column("trained_on")) == {"03"}


def test_a_pattern_may_suit_the_candidates_alone(real, tree):
    found = one_set(real, tree("tts", "v1_anger_0.wav"), pattern="{speaker}_{label}_*")
    assert found.table[["label", "speaker"]].to_numpy().tolist() == [["anger", "v1"]]


def test_sets_are_named_by_what_differs(real, tree):
    a, b, c = (tree(name, "anger/x.wav") for name in ("run/10k/eval/wavs", "run/50k/eval/wavs", "lr=0.1"))
    frame = pd.DataFrame({"path": ["x.wav"], "label": ["anger"]})
    for given, expected in [
        ([a, b], ["10k", "50k"]),
        ([f"best={b}", str(c)], ["best", "lr=0.1"]),
        ([c, c], ["lr=0.1", "lr=0.1 2"]),
        ({"audio": a, "mine": frame}, ["audio", "mine"]),
        (frame, ["candidates"]),
    ]:
        assert [corpus.name for corpus in load_sets(real, given)[1]] == expected
    with pytest.raises(InputError, match='Two sets are called "x"'):
        load_sets(real, [f"x={a}", f"x={b}"])
