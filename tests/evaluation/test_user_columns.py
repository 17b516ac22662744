"""Listeners' ratings and other tools' scores."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from typer.testing import CliRunner

import protovox
from protovox.cli.app import app
from protovox.errors import InputError


@pytest.fixture(scope="module")
def rated(simulate):
    """A set whose true rating is a direction of its embeddings, of which only some are known."""

    def make(seed, quality, share):
        rng, table = np.random.default_rng(seed), simulate("stuvwxyz", takes=4, seed=seed)
        merit = quality + rng.normal(0, 0.6, len(table))
        table["vector"] = [vector + 1.5 * each for vector, each in zip(table.vector, merit, strict=True)]
        table["truth"] = 3 + merit + rng.normal(0, 0.2, len(table))
        return table.assign(mos=table.truth.where(rng.random(len(table)) < share))

    return make


def test_missing_ratings_are_predicted_from_those_of_all_sets(simulate, rated):
    sets = {name: rated(seed, seed / 4, 0.4) for seed, name in enumerate("abc")}
    sets["unrated"] = rated(3, -0.3, 0).drop(columns="mos")
    sets["alien"] = sets["unrated"].assign(vector=[5 * each for each in sets["unrated"].vector])
    result = protovox.evaluate(simulate("abcd"), sets, ratings="MOS")
    model = result.rating_model
    assert model.used and model.held_out == "speaker" and model.spearman.low > 0.5 < model.unseen_sets.low
    for found, (name, table) in zip(result.candidates[:4], sets.items(), strict=False):
        predicted = result.clips[result.clips["set"] == name].predicted_rating
        assert stats.spearmanr(predicted, table.truth).statistic > 0.7
        mean, known = found.ratings.partly_predicted_mean, table.get("mos", pd.Series()).count()
        assert mean.low < table.truth.mean() < mean.high
        assert (found.ratings.clips, found.ratings.predicted_clips) == (known, len(table) - known)
    assert result.candidates[0].ratings.rated_mean.value == pytest.approx(sets["a"].mos.mean())
    assert "other sets' ratings" in result.candidates[3].ratings.partly_predicted_mean.reason
    assert (
        "unlike the rated clips" in result.report["candidates"][4]["ratings"]["partly_predicted_mean_reason"]
    )
    assert result.clips.query("set == 'alien'").predicted_rating.isna().all()
    assert "predicted ratings, the mean is" in " ".join(str(result).split())


@pytest.mark.parametrize(("share", "shuffled", "reason"), [(0.1, False, "needs 30"), (0.8, True, "chance")])
def test_it_declines_with_too_few_ratings_or_no_skill(simulate, rated, share, shuffled, reason):
    table = rated(0, 0, share)
    if shuffled:
        table["mos"] = np.random.default_rng(0).permutation(table.mos)
    result = protovox.evaluate(simulate("abcd"), table, ratings="mos")
    assert not result.rating_model.used and reason in result.rating_model.summary
    assert result.clips.predicted_rating.isna().all()
    assert result.candidates[0].ratings.partly_predicted_mean.value is None


def test_without_labels_the_ratings_are_set_against_realism(simulate, rated):
    result = protovox.evaluate(simulate("abcd"), rated(0, 0, 1).drop(columns="label"), ratings="mos")
    assert result.candidates[0].ratings.against == "realism" and result.rating_model is None


def test_a_score_is_compared_sentence_by_sentence(simulate, tmp_path):
    rng, first, second = np.random.default_rng(0), simulate("x", 20), simulate("x", 20, seed=1)
    difficulty = rng.normal(0, 1, 20)[first.sentence.astype(int)]
    first["gain"], second["gain"] = (difficulty + rng.normal(shift, 0.1, 60) for shift in (4.1, 4))
    first["=<b>"], second["=<b>"], real = first.gain, second.gain, simulate("abcd").assign(gain=4.5)
    sets = {"first": first, "second": second, "neither": simulate("y")}
    result = protovox.evaluate(real, sets, scores=["gain"], lower_is_better="=<b>", out=tmp_path)
    score = result.candidates[0].scores["gain"]
    assert (score.mean.value, score.real_mean.value) == pytest.approx((first.gain.mean(), 4.5))
    assert result.candidates[2].scores["gain"].mean.value is None
    higher, lower = (each for each in result.comparisons if each.measure.startswith("column:"))
    expected = stats.ttest_rel(*(each.groupby("sentence").gain.mean() for each in (first, second)))
    assert (higher.difference.low, higher.difference.high) == pytest.approx(expected.confidence_interval())
    assert (higher.paired_by, higher.verdict, lower.verdict) == ("sentence", "better", "worse")
    clips = pd.read_csv(tmp_path / "clips.csv")
    assert clips.query("set == 'second'").gain.tolist() == pytest.approx(second.gain.tolist())
    assert (
        not any(name.startswith("=") for name in clips)
        and "=<b>" not in (tmp_path / "report.html").read_text()
    )


def test_a_users_column_does_not_replace_one_of_ours(simulate):
    result = protovox.evaluate(simulate("abcd"), simulate("xyz").assign(score=7), scores="score")
    assert result.candidates[0].scores["score"].heading == "user_score"
    assert result.clips.user_score.max() == 7 and result.clips.score.nunique() > 1


def test_a_missing_column_or_a_word_in_it_is_refused(simulate, data):
    with pytest.raises(InputError, match=r'is "good"\. Give a number'):
        protovox.evaluate(simulate("abcd"), simulate("xyz").assign(utmos="good"), scores=["utmos"])
    emodb = str(data / "emodb")
    for option in ("--score", "--lower-is-better"):
        failure = CliRunner().invoke(app, ["evaluate", emodb, emodb, option, "utmos"])
        assert 'No candidate set has the column "utmos"' in f"{failure.output}{failure.exception}"


def test_the_real_mean_is_of_every_speaker_that_the_set_names(simulate):
    real = simulate("abcdef").assign(utmos=lambda rows: rows.speaker.map("abcdef".index))
    own = pd.concat([simulate("abc", seed=1), simulate("z").assign(speaker="d")]).assign(utmos=1)
    assert protovox.evaluate(real, own, scores="utmos").candidates[0].scores["utmos"].real_mean.value == 1.5
