import numpy as np
import pandas as pd
import pytest
import soundfile

import protovox


@pytest.fixture(scope="module")
def table(data):
    table = pd.read_csv(data / "emodb" / "metadata.csv", dtype=str).iloc[::6].reset_index(drop=True)
    return table.assign(path=[str(data / "emodb" / path) for path in table["path"]])


def test_a_clean_corpus_is_counted_and_has_no_problems(table):
    result = protovox.inspect(table)
    assert result.problems == [] and "No problems found" in str(result)
    for column in ("label", "speaker", "sex"):
        assert result.counts(column)["clips"].to_dict() == table[column].value_counts().to_dict()
    seconds = [soundfile.info(path).duration for path in table["path"]]
    assert result.clips["seconds"].tolist() == pytest.approx(seconds)
    assert result.counts()["minutes"].sum() == pytest.approx(sum(seconds) / 60)


def test_each_planted_fault_is_found_in_its_clips(table, tmp_path):
    table = table.assign(split=np.where(table["speaker"] == "03", "test", "train"))
    first, other = (soundfile.read(table["path"][row])[0] for row in (0, 9))
    planted = {"copy.mp3": first / 2, "silent.wav": 0 * first, "clipped.wav": (other[::-1] * 20).clip(-1, 1)}
    for name, samples in planted.items():
        soundfile.write(tmp_path / name, samples, 16_000)
    extra = {
        "path": [tmp_path / name for name in planted],
        "label": "Anger",
        "speaker": "03",
        "split": "train",
    }
    result, n = protovox.inspect(pd.concat([table, pd.DataFrame(extra)])), len(table)
    assert {problem.code: problem.clips for problem in result.problems} == {
        **dict.fromkeys(["duplicates", "duplicate_leak", "label_conflict"], ((0, n),)),
        **dict.fromkeys(["speaker_leak", "small_class", "one_speaker", "alike_labels"], ()),
        "silent": ((n + 1,),),
        "clipped": ((n + 2,),),
    }
    assert "copy.mp3" in str(result) and result.clips["problems"][n + 1] == "silent"


def test_a_class_with_its_own_sample_rate_is_a_problem():
    noise = list(np.random.default_rng(0).normal(0, 0.1, (10, 8000)))
    result = protovox.inspect({"audio": noise, "rate": [8000, 16_000] * 5, "label": ["ill", "well"] * 5})
    assert [problem.code for problem in result.problems] == ["mixed_rates"]


def test_one_unlabelled_clip_and_mere_embeddings_can_be_inspected(table):
    assert "1 clip, no labels" in str(protovox.inspect(table["path"][0]))
    result = protovox.inspect({"vector": np.eye(12), "label": ["<b>", "\x1b[2J"] * 6})
    assert "embeddings only" in str(result) and "\x1b" not in str(result)
    assert "<b>" not in result._repr_html_()
