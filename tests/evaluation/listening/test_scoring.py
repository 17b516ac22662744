import json

import numpy as np
import pandas as pd
import pytest
import soundfile
from scipy import stats
from typer.testing import CliRunner

import protovox
from protovox import InputError
from protovox.cli.app import app
from protovox.evaluation.listening.mos import differences, mean_score, score_estimate
from protovox.evaluation.listening.screening import screen_listeners
from protovox.stats.intervals import Sampled

QUALITY = {"studio": 4, "zebra_tts": 3, "=yak<b>": 1}


def attentive(system, sentence):
    return QUALITY[system] + sentence % 2


@pytest.fixture(scope="module")
def test(report, tmp_path_factory):
    folder = tmp_path_factory.mktemp("listening") / "test"
    protovox.listen(report, folder)
    return folder


def scores(results):
    return {each.name: each.score.value for each in results.systems}


def test_the_command_scores_files_and_folders_beside_the_reports_scores(report, test, answer, tmp_path):
    files = [answer(test, tmp_path / name, attentive) for name in ("a.json", "b.json", "more/=c.json")]
    answer(test, tmp_path / "more/lazy.json", lambda *_: 3)
    files[0].write_text(files[0].read_text(), encoding="utf-16")  # as Notepad may save it
    words = ["listen", report, "--answers", *files[:2], tmp_path / "more", "--out", tmp_path / "out"]
    output = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).output
    assert "3 listeners counted, 1 left out" in output
    assert 'Left out "lazy", who gave the same answer to 18 of 18' in output
    stored = json.loads((tmp_path / "out/results.json").read_text())
    assert [
        (
            each["name"],
            each["score"]["value"],
            {title: own["value"] for title, own in each["own_scores"].items()},
        )
        for each in stored["systems"]
    ] == [
        ("real speech", 4.5, {"WER": 0.07}),
        ("zebra_tts", 3.5, {"WER": 0.11}),
        ("=yak<b>", 1.5, {"Realism": 0.62}),
    ]
    ratings = pd.read_csv(tmp_path / "out/ratings.csv")
    assert ratings.mos.tolist() == [1, 2] * 3 + [3, 4] * 3
    assert set(ratings.system) == {"'=yak<b>", "zebra_tts"}
    assert "=yak&lt;b&gt;" in (tmp_path / "out/results.html").read_text()


def test_a_report_without_uar_shows_its_f1(rows, write_report, answer, tmp_path):
    old = {"zebra_tts": {"similarity": {"f1": {"value": 0.8, "low": None, "high": None}}}}
    columns = pd.DataFrame(rows).drop(columns="text").assign(start=np.nan, end=np.nan)
    protovox.listen(write_report(tmp_path / "old", columns, scores=old), tmp_path / "test")
    results = protovox.listen(
        tmp_path / "old", answers=answer(tmp_path / "test", tmp_path / "a.json", attentive)
    )
    assert results.own_titles == ["F1"]
    assert results.systems[1].own_scores["F1"].value == 0.8


def test_the_key_stands_in_for_a_report_that_has_changed(report, rows, write_report, test, answer, tmp_path):
    file = answer(test, tmp_path / "a.json", attentive)
    (key,) = test.parent.glob("*.json")
    assert protovox.listen(key, answers=file).report == protovox.listen(report, answers=file).report
    with pytest.raises(InputError, match=key.name.removeprefix("test")):
        protovox.listen(write_report(tmp_path / "later", rows), answers=file)


def test_a_clip_table_that_a_spreadsheet_has_sorted_gives_the_same(report, test, answer, tmp_path):
    file = answer(test, tmp_path / "a.json", attentive)
    (tmp_path / "report.json").write_bytes((report / "report.json").read_bytes())
    pd.read_csv(report / "clips.csv")[::-1].to_csv(
        tmp_path / "clips.csv", sep=";", index=False, encoding="utf-8-sig"
    )
    assert protovox.listen(tmp_path, answers=file).report == protovox.listen(report, answers=file).report


def test_repeated_and_unfinished_files_count_once_or_not_at_all(report, test, answer, tmp_path):
    answer(test, tmp_path / "ann.json", attentive)
    answer(test, tmp_path / "ann (1).json", lambda *_: 1, count=12, listener="ann", session="ann")
    answer(
        test, tmp_path / "again.json", lambda _, sentence: 1 + sentence % 2, listener="Ann", updated="2028"
    )
    answer(test, tmp_path / "bob.json", lambda *_: 5, count=3)
    answer(test, tmp_path / "cy.json", attentive, count=0)
    results = protovox.listen(report, answers=tmp_path)
    assert scores(results) == {"real speech": 4.5, "zebra_tts": 3.5, "=yak<b>": 1.5}
    assert {each.name: list(each.flags) for each in results.listeners} == {
        "ann": [],
        "bob": ["unfinished"],
        "cy": ["unfinished"],
    }
    assert "again.json" in " ".join(results.notes)
    assert results.systems[0].score.low is None
    assert not any(each.significant for each in results.differences)
    results.save(tmp_path / "out")
    assert scores(protovox.listen(report, answers=tmp_path, keep_all=True))["=yak<b>"] == 14 / 7


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"test": "ffffffff"}, "answer another test"),
        ({"format_version": 2}, "Upgrade Protovox"),
        ({"format": "other"}, "not a file that a listener saved"),
        ({"answers": [{"clip": "x", "answer": 6, "reaction_s": 1}]}, "was changed"),
    ],
)
def test_a_wrong_file_is_refused_by_name(report, test, answer, tmp_path, fields, message):
    files = [
        answer(test, tmp_path / "a.json", attentive),
        answer(test, tmp_path / "b.json", attentive, **fields),
    ]
    with pytest.raises(InputError, match=message) as error:
        protovox.listen(report, answers=files)
    assert "b.json" in str(error.value)


def test_results_need_a_careful_listener_and_stay_out_of_the_test(report, test, answer, tmp_path):
    with pytest.raises(InputError, match="--keep-all"):
        protovox.listen(report, answers=answer(test, tmp_path / "a.json", lambda *_: 5))
    with pytest.raises(InputError, match="a test that listeners get"):
        protovox.listen(report, test / "results", answers=tmp_path, keep_all=True)


def test_a_choice_of_label_gives_accuracy(report, answer, tmp_path):
    def choose(system, sentence):
        return "calm" if system == "zebra_tts" else ["calm", "<i>cross"][sentence % 2]

    protovox.listen(report, tmp_path / "test", question="label")
    results = protovox.listen(
        report, answers=[answer(tmp_path / "test", tmp_path / f"{n}.json", choose) for n in "abc"]
    )
    assert scores(results) == {"real speech": 1, "=yak<b>": 1, "zebra_tts": 0.5}
    assert 0.5 < results.systems[0].score.low < 0.9
    assert results.ratings.accuracy.sum() == 9


def test_an_evaluation_makes_the_same_test_as_its_folder_and_takes_the_ratings_back(rows, answer, tmp_path):
    def encoder(samples):
        return np.log(
            abs(np.fft.rfft(np.asarray(samples), 64 * 250)[1:]).reshape(-1, 250).mean(axis=1) + 1e-3
        )

    sets = {name: part.drop(columns=["set", "text"]) for name, part in pd.DataFrame(rows).groupby("set")}
    real = sets.pop("studio")
    evaluation = protovox.evaluate(real, sets, out=tmp_path / "report", encoder=encoder)
    test = protovox.listen(evaluation, tmp_path / "test")
    assert test.clips.equals(protovox.listen(tmp_path / "report").clips)
    file = answer(tmp_path / "test", tmp_path / "a.json", attentive)
    results = protovox.listen(tmp_path / "report", tmp_path / "out", answers=file)
    assert results.systems[1].own_scores["UAR"] == evaluation.candidates[1].similarity.uar
    rated = protovox.evaluate(real, tmp_path / "out/ratings.csv", ratings="mos", encoder=encoder)
    assert rated.candidates[0].ratings.clips == 12

    waveforms, rates = zip(*map(soundfile.read, real.path), strict=True)
    in_memory = {"audio": waveforms, "rate": rates, "label": real.label, "speaker": real.speaker}
    protovox.listen(protovox.evaluate(in_memory, sets, encoder=encoder), tmp_path / "memory")
    heard = [
        sorted(file.read_bytes() for file in tmp_path.glob(f"{name}/audio/*")) for name in ("test", "memory")
    ]
    assert heard[0] == heard[1]


def responses(scores):
    listener, sentence = np.indices(scores.shape).reshape(2, -1).astype(str)
    return pd.DataFrame({"listener": listener, "sentence": sentence, "score": scores.ravel()})


def test_the_interval_is_welchs_over_the_means_of_listeners_and_of_sentences():
    first, second = np.random.default_rng(0).integers(1, 6, (2, 7, 12))
    means = {"a": mean_score(responses(first), True), "b": mean_score(responses(second), True)}
    found = score_estimate(means["a"], first.size, True), differences(means, True)[0].difference
    for table, estimate in zip((first, first - second), found, strict=True):
        a, b = (stats.sem(table.mean(axis)) ** 2 for axis in (1, 0))
        expected = stats.t.interval(0.95, (a + b) ** 2 / (a**2 / 6 + b**2 / 11), table.mean(), np.sqrt(a + b))
        assert (estimate.low, estimate.high) == pytest.approx(expected)


def test_intervals_cover_the_truth_when_listeners_and_sentences_differ():
    rng, held = np.random.default_rng(1), []
    for _ in range(400):
        table = 3 + rng.normal(0, 0.5, (8, 1)) + rng.normal(0, 0.4, 10) + rng.normal(0, 0.7, (8, 10))
        found = score_estimate(mean_score(responses(table.round().clip(1, 5)), True), table.size, True)
        held.append(found.low <= 3 <= found.high)
    assert 0.93 <= np.mean(held) <= 0.99


@pytest.mark.parametrize(("middle", "expected"), [(2.3, [True, True, True]), (2.1, [False, True, False])])
def test_holm_steps_down(middle, expected):
    """With unit errors, Holm's thresholds for three pairs are 2.39, 2.24 and 1.96."""
    many = {"listener": dict.fromkeys(map(str, range(2000)), 0.0)}
    means = {name: Sampled(value, many, 1.0) for name, value in (("a", 2.0 + middle), ("b", 2.0), ("c", 0.0))}
    assert [each.significant for each in differences(means, True)] == expected


def panel(odd, qualities=(4.5, 3.5, 2.5, 2.0), reaction_s=1.0):
    """Five attentive listeners and an odd one, whose answers are a function of an attentive one's."""
    rng, truth = np.random.default_rng(2), np.repeat(qualities, 20)
    table = (truth + rng.normal(0, 0.7, (6, len(truth)))).round().clip(1, 5)
    table[0] = odd(table[0], rng)
    rows = responses(table).assign(answer=table.ravel(), clip=lambda rows: rows.sentence)
    rows["role"] = np.where(rows.sentence.astype(int) < 20, "real", "candidate")
    rows["reaction_s"] = np.where(rows.listener == "0", reaction_s, 1.0)
    first, *others = screen_listeners(rows, list("012345"), len(truth), True)
    assert all(each.used and not each.flags for each in others)
    return set(first.flags), first.used


def test_careless_listeners_are_left_out_and_harsh_or_quick_ones_are_kept():
    def guess(own, rng):
        return rng.integers(1, 6, len(own))

    assert panel(lambda own, _: 6 - own) == ({"anchors", "disagreement"}, False)
    assert panel(lambda own, _: own * 0 + 4) == ({"straight_lining"}, False)
    flags, used = panel(guess)
    assert "disagreement" in flags
    assert not used
    assert panel(lambda own, _: np.maximum(own - 2, 1)) == (set(), True)
    assert panel(lambda own, _: own, reaction_s=0.05) == ({"speed"}, True)
    assert panel(guess, qualities=(4, 4, 4, 4), reaction_s=0.05) == ({"speed"}, False)
    assert panel(lambda own, _: own, qualities=(2.5, 4, 4, 4.5)) == (set(), True)  # poor real recordings
