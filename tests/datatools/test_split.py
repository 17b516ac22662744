import numpy as np
import pandas as pd
import pytest

import protovox
from protovox.corpus.load import load_corpus
from protovox.errors import InputError


@pytest.fixture(scope="module")
def ravdess(data):
    """The real table, with vectors in place of the audio."""
    table = pd.read_csv(data / "ravdess" / "metadata.csv", dtype=str).drop(columns="path")
    return table.assign(vector=list(np.random.default_rng(0).normal(size=(len(table), 32))))


def spans(table, column):
    return table.groupby(column)["fold"].nunique()


def test_the_default_is_six_two_two_by_speaker_with_both_sexes(data, tmp_path):
    protovox.split(data / "emodb", out=tmp_path / "folds.csv")
    table = load_corpus(tmp_path / "folds.csv").table
    assert len(table) == 339 and spans(table, "speaker").max() == 1
    speakers = table.groupby(["split", "sex"])["speaker"].nunique()
    assert speakers.unstack().loc[["train", "dev", "test"]].to_numpy().tolist() == [[3, 3], [1, 1], [1, 1]]
    shares = pd.crosstab(table["label"], table["split"], normalize="index")
    assert abs(shares[["train", "dev", "test"]] - [0.6, 0.2, 0.2]).max(axis=None) < 0.06


def test_equal_folds_are_even_and_follow_the_seed(ravdess):
    table = protovox.split(ravdess, folds=6).table
    assert set(table.groupby(["fold", "sex"])["speaker"].nunique()) == {2}
    assert "split" not in table and table["original_fold"].tolist() == ravdess["fold"].tolist()
    assert table.equals(protovox.split(ravdess, folds=6).table)
    assert not table.equals(protovox.split(ravdess, folds=6, seed=1).table)


@pytest.mark.parametrize("seed", range(3))
def test_a_duplicate_under_another_speaker_stays_with_its_original(ravdess, seed):
    table = pd.concat([ravdess, ravdess[:1].assign(speaker="24")])
    folds = protovox.split(table, folds=6, seed=seed).table
    assert folds["fold"].iloc[0] == folds["fold"].iloc[-1] and spans(folds, "speaker").max() == 1


def test_an_altered_clip_stays_with_its_source(ravdess):
    real = ravdess[:60].drop(columns="sentence").assign(path=[f"take{n}x{n}.wav" for n in range(60)])
    altered = real.assign(
        path="new-" + real["path"], source=real["path"], vector=list(ravdess["vector"][60:120])
    )
    folds = protovox.split(pd.concat([real, altered]), ratios="1:1").table["fold"].tolist()
    assert folds[:60] == folds[60:]


def test_phones_of_different_speakers_are_not_taken_for_duplicates(data):
    result = protovox.split(data / "emodb" / "phones.csv", folds=10, classes=["i", "m"])
    assert result.notes == () and spans(result.table, "speaker").max() == 1


def test_one_voice_is_split_by_sentence_and_speaker_classes_by_video(ravdess):
    result = protovox.split(ravdess[:60], ratios="1:1")
    assert spans(result.table, "sentence").max() == 1 and "no other voices" in result.notes[0]
    videos = ravdess.assign(video=ravdess["speaker"] + ravdess["label"])
    table = protovox.split(videos, label="speaker").table
    assert spans(table, "video").max() == 1 and spans(table, "speaker").min() == 3


def test_without_speakers_most_clips_still_stay_with_their_speaker(data):
    table = load_corpus(data / "emodb").table.query("speaker in ['03', '08', '11', '13']")
    table = table.reset_index(drop=True)
    result = protovox.split(table[["path", "label"]], ratios="1:1")
    assert result.unit == "voice"
    assert pd.crosstab(table["speaker"], result.table["fold"]).max(axis=1).sum() > 0.8 * len(table)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"folds": 25}, "25 folds need 25 speakers.*24"),
        ({}, '"rare" has 4 clips from 1 speaker'),
        ({"ratios": "6:x"}, "--ratios"),
        ({"ratios": (1, 1), "folds": 2}, "either"),
    ],
)
def test_an_impossible_request_gets_the_numbers(ravdess, options, cause):
    with pytest.raises(InputError, match=cause):
        protovox.split(ravdess.assign(label=["rare"] * 4 + ravdess["label"][4:].tolist()), **options)
