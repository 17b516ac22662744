"""`fit`, `predict`, `benchmark`, `inspect` and `evaluate` where the labels belong to the speakers."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from scipy import stats
from sklearn.metrics import recall_score, roc_auc_score

import protovox
from protovox import InputError


def cohort(seed=0, effect=1.5, speakers=24, clips=6):
    """Voices differ far more than clips do, so counting clips would find any labels."""
    rng = np.random.default_rng(seed)
    severity = rng.permutation(np.linspace(0, 100, speakers))
    voices = rng.normal(size=(speakers, 30)) + np.outer(severity / 50 - 1, np.arange(30) < 10) * effect
    who = np.repeat(np.arange(speakers), clips)
    return pd.DataFrame(
        {
            "vector": list(voices[who] + rng.normal(0, 0.3, (len(who), 30))),
            "speaker": [f"{seed}-{number:02}" for number in who],
            "label": np.where(severity[who] > 50, "patient", "control"),
            "task": np.resize(["read", "free"], len(who)),
            "site": who % 3,
        }
    ), severity[who]


def test_scores_are_those_of_the_speakers_held_out_answers():
    model = protovox.fit(cohort(effect=0.6)[0], by=["task", "site"])
    table, found = model.speakers, model.findings
    assert len(table) == 24
    assert found.figures["auc"].value == pytest.approx(roc_auc_score(table.label, table.margin_patient))
    for name, positive in (("sensitivity", "patient"), ("specificity", "control")):
        expected = recall_score(table.label, table.predicted, pos_label=positive)
        wilson = stats.binomtest(round(12 * expected), 12).proportion_ci(method="wilson")
        score = found.per_class["patient"][name]
        assert score.value == pytest.approx(expected)
        assert wilson.low - 0.2 < score.low <= wilson.low < wilson.high <= score.high + 1e-4
    at_site = table[::3]
    assert found.by["site=0"]["auc"].value == pytest.approx(
        roc_auc_score(at_site.label, at_site.margin_patient)
    )
    assert list(found.by)[:2] == ["task=free", "task=read"]


def test_random_labels_score_chance_and_are_seldom_significant():
    found = [protovox.fit(cohort(seed, effect=0, speakers=14)[0]).findings for seed in range(30)]
    assert np.mean([each.figures["auc"].value for each in found]) == pytest.approx(0.5, abs=0.09)
    assert sum(each.p_value <= 0.05 for each in found) <= 4
    assert sum(each.figures["auc"].low <= 0.5 <= each.figures["auc"].high for each in found) >= 26
    assert protovox.fit(cohort()[0]).findings.p_value < 0.02


def test_a_talkative_speaker_counts_once():
    rows = cohort(effect=0.6)[0]
    more = pd.concat([rows, *[rows[:6]] * 20])
    few, many = (protovox.fit(each).speakers for each in (rows, more))
    np.testing.assert_allclose(many.p_patient, few.p_patient, atol=1e-5)


def test_prediction_intervals_cover_new_speakers():
    covered = []
    for seed in range(6):
        (rows, severity), (new, truth) = cohort(seed), cohort(100 + seed, speakers=50)
        answers = protovox.predict(protovox.fit(rows.assign(label=severity), numeric=True), new).speakers
        covered += list((answers.low <= truth[::6]) & (truth[::6] <= answers.high))
        assert stats.spearmanr(answers.predicted, truth[::6]).statistic > 0.8
    assert 0.83 <= np.mean(covered) <= 0.97


def graded():
    rows, severity = cohort()
    return rows.assign(label=pd.cut(severity, 3, labels=["mild", "Moderate", "<severe>"]).astype(str))


def test_a_saved_model_writes_a_row_for_each_clip_and_speaker(tmp_path, open_page):
    model = protovox.fit(graded(), ordered=["mild", "moderate", "<severe>"], out=tmp_path / "model")
    new = cohort(1)[0].drop(columns="label")
    protovox.predict(tmp_path / "model", new, out=tmp_path / "answers.csv")
    clips, speakers = (pd.read_csv(tmp_path / name) for name in ("answers.csv", "answers.speakers.csv"))
    assert (len(clips), len(speakers)) == (144, 24)
    np.testing.assert_allclose(speakers.score, protovox.predict(model, new).speakers.score)
    np.testing.assert_allclose(speakers.filter(like="p_").sum(axis=1), 1)
    assert repr(protovox.load_model(tmp_path / "model")) == repr(model)
    assert "0-23" not in (tmp_path / "model/model.json").read_text()
    page = open_page(tmp_path / "model/report.html")
    assert page.locator("svg circle").count() == 24
    assert "predicts the label better than chance" in page.inner_text(".conclusion")
    assert ("<severe>" in page.inner_text("main"), page.errors) == (True, [])


def test_a_stored_model_of_format_1_still_predicts():
    rows = graded()
    answers = protovox.predict(Path(__file__).parent / "model-format-1", rows)
    assert answers.figures["rank_correlation"].value > 0.85


def test_holding_out_sites_exposes_a_model_that_learnt_the_site():
    rows = cohort(effect=0, speakers=36)[0]
    site = np.repeat(np.arange(36) % 12, 6)
    rooms = np.random.default_rng(0).normal(0, 3, (12, 30))
    rows = rows.assign(
        site=site, label=np.array(["a", "b"])[site % 2], vector=list(np.stack(rows.vector) + rooms[site])
    )
    rows["site"] = "site " + rows.site.astype(str)
    by_speaker, by_site = (protovox.fit(rows, group=group).findings for group in (None, "site"))
    assert by_speaker.figures["auc"].value > 0.95
    assert [each.name for each in by_speaker.shortcuts if each.named] == ["column site"]
    assert by_site.p_value > 0.05


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"adapt_speaker": True}, "subtract"),
        ({"method": "siamese"}, "--task content"),
        ({"numeric": True}, "not a number"),
        ({"ordered": ["control", "ill"]}, '"patient"'),
        ({"group": "label"}, "no test can tell"),
        ({"by": ["age"]}, '"age"'),
    ],
)
def test_what_would_mislead_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        protovox.fit(cohort()[0], **options)


def test_benchmark_and_evaluate_count_speakers():
    rows = cohort()[0]
    result = protovox.benchmark(rows, method="prototypical", episodes=20)
    assert result.table.shots.tolist() == [1, 5]
    assert (result.table.high - result.table.low).min() > 0.12
    report = protovox.evaluate(rows, cohort(1, speakers=10)[0], by=["task"])
    assert (np.sum(report.real.confusion), np.sum(report.candidates[0].similarity.confusion)) == (24, 10)
    assert list(report.candidates[0].similarity.by) == ["task=free", "task=read"]


def test_faint_noise_in_one_group_is_named_and_nothing_without_it(data):
    rows = pd.read_csv(data / "ravdess/metadata.csv", dtype=str)[::15]
    audio, rng = (
        [soundfile.read(data / "ravdess" / path)[0] for path in rows.pop("path")],
        np.random.default_rng(0),
    )
    rows = rows.assign(label=np.where(rows.speaker.astype(int) % 4 < 2, "a", "b"), rate=16000)
    noisy = [
        x + rng.normal(0, x.std() / 100, len(x)) * (label == "a")
        for x, label in zip(audio, rows.label, strict=True)
    ]
    assert not any(each.named for each in protovox.inspect(rows.assign(audio=audio)).shortcuts)
    for result in (protovox.inspect(rows.assign(audio=noisy)), protovox.fit(rows.assign(audio=noisy))):
        assert "noise in the pauses alone" in " ".join(repr(result).split())


def test_a_model_of_clips_holds_out_sites_and_breaks_its_score_down():
    rows, rng = cohort()[0], np.random.default_rng(0)
    labels, clear = rng.integers(2, size=len(rows)), (rows.task == "read").to_numpy()
    rows = rows.assign(
        label=labels, vector=list(rng.normal(size=(len(rows), 5)) + 6 * (clear * (labels - 0.5))[:, None])
    )
    model = protovox.fit(rows, group="site", by="task")
    assert len(set(model.groups.codes)) == 3
    for by in (model.by, protovox.predict(model, rows, by=["task"]).by):
        assert by["task=read"].value == 1 > 0.7 > by["task=free"].value
    scores = protovox.benchmark(rows, method="prototypical", shots=20, by=["task"], group="site").scores
    assert scores[0].by["task=read"].value > 0.95 > 0.7 > scores[0].by["task=free"].value


def test_the_scikit_learn_estimator_takes_speakers_labels_too():
    (rows, _), (new, _) = cohort(2), cohort(1, speakers=100, clips=1)
    classifier = protovox.FewShotClassifier().fit(np.stack(rows.vector), rows.label, groups=rows.speaker)
    assert classifier.model_.findings.speakers == 24
    assert classifier.score(np.stack(new.vector), new.label) > 0.8
