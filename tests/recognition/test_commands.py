import json

import pandas as pd
import pytest
from typer.testing import CliRunner

import protovox
from protovox.cli.app import app
from protovox.errors import InputError


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


def test_fit_add_predict_embed_and_verify_from_the_command_line(known, new, tmp_path):
    for name, table in {
        "some": known[known["label"] < "3"],
        "more": known[known["label"] == "3"],
        "new": new,
    }.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    model = tmp_path / "model"
    assert "With --adapt-speaker" in run("fit", tmp_path / "some.csv", "--out", model, "--adapt-speaker")
    assert 'new class "3"' in run("fit", tmp_path / "more.csv", "--add-to", model, "--out", model)
    assert "dapt" in run("predict", model, tmp_path / "new.csv")
    assert "dapt" not in run(
        "predict", model, tmp_path / "new.csv", "--no-adapt-speaker", "--out", tmp_path / "p.csv"
    )
    assert len(pd.read_csv(tmp_path / "p.csv")) == len(new)
    assert "24 embeddings of 4,096" in run("embed", tmp_path / "new.csv", "--out", tmp_path / "v.parquet")
    known.to_csv(tmp_path / "known.csv", index=False)
    run("fit", tmp_path / "known.csv", "--label", "speaker", "--no-augment", "--out", tmp_path / "voices")
    assert "Probability" in run("verify", *new["path"][:2], "--model", tmp_path / "voices")
    with pytest.raises(InputError, match="not both"):
        run("verify", *new["path"][:2], "--model", model, "--speaker-encoder", "a", "--calibration", "b")
    with pytest.raises(InputError, match="keeps the model's method"):
        run("fit", tmp_path / "more.csv", "--add-to", model, "--out", model, "--method", "gnn")
    with pytest.raises(InputError, match="input of this run"):
        run("predict", model, tmp_path / "new.csv", "--out", tmp_path / "new.csv")


def test_benchmark_writes_a_page_that_keeps_labels_as_text(digits, tmp_path, open_page):
    digits.replace({"label": {"0": "<img src=x>"}}).to_csv(tmp_path / "digits.csv", index=False)
    options = "--method prototypical,siamese --encoder openai/whisper-base,cnn-small"
    options += " --episodes 6 --folds 2 --steps 1"
    text = run("benchmark", tmp_path / "digits.csv", *options.split(), "--out", tmp_path)
    assert "After training on 36 clips of the same classes" in text
    scores = json.loads((tmp_path / "report.json").read_text())["scores"]
    assert len(scores) == 2 * 2 * 2
    assert scores[1]["recall"]["value"] > 0.85
    assert len({tuple(map(sum, each["confusion"])) for each in scores}) == 1
    page = open_page(tmp_path / "report.html")
    best = max(each["recall"]["value"] for each in scores if each["shots"] == scores[1]["shots"])
    assert f"the highest UAR is {best:.2f}" in page.inner_text(".conclusion")
    page.click("nav >> text=Confusions")
    page.get_by_role("button", name="siamese").first.click()
    assert page.get_by_text("siamese on openai/whisper-base").first.is_visible()
    assert page.locator("img").count() == 0
    assert page.errors == []


def test_a_method_scores_the_same_whatever_else_is_in_the_benchmark(vectors):
    alone, together = (
        protovox.benchmark(vectors, method=methods, shots=2, episodes=8, steps=2).table
        for methods in ("matching", ["prototypical", "siamese", "matching"])
    )
    assert alone["recall"].item() == together["recall"].iloc[-1]
    assert together["recall"].min() > 0.6
    with pytest.raises(InputError, match="half of them to train on"):
        protovox.benchmark(vectors, new_classes=True)
