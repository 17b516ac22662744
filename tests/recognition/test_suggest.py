import numpy as np
import pandas as pd
import pytest
import torch
from typer.testing import CliRunner

import protovox
from protovox.cli.app import app
from protovox.errors import InputError
from protovox.fewshot.active import most_informative


def test_a_first_batch_takes_one_clip_of_each_cluster_and_no_outlier():
    random = np.random.default_rng(0)
    clusters = np.repeat(np.arange(6), [40, 20, 20, 10, 10, 1])
    pool = torch.tensor(np.eye(50)[clusters] + 0.03 * random.normal(size=(101, 50))).float()
    assert len(set(clusters[most_informative(pool, pool[:0], 4)]) - {5}) == 4
    assert set(clusters[most_informative(pool, pool[[0, 40]], 2)]) <= {2, 3, 4}


def test_labels_never_decide_the_choice_and_are_not_handed_out(vectors):
    chosen = protovox.suggest(vectors, 9)
    assert list(chosen.rows) == list(protovox.suggest(vectors.drop(columns="label"), 9).rows)
    assert set(vectors["label"][chosen.rows]) == {"a", "b", "c"} and set(chosen.table["label"]) == {""}


def test_examples_duplicates_labelled_rows_and_test_rows_are_passed_over(vectors):
    model = protovox.fit(vectors[:30])
    pool = pd.concat([vectors, vectors[50:]], ignore_index=True).assign(label="", split="train")
    pool.loc[30:34, "label"], pool.loc[35:39, "split"] = "a", "test"
    chosen = protovox.suggest(pool, 100, model=model)
    assert sorted(chosen.rows) == list(range(40, 60)) and "Only 20 clips" in repr(chosen)
    with pytest.raises(InputError, match="left to label"):
        protovox.suggest(vectors[:30], model=model)
    with pytest.raises(InputError, match="from 1 to 1,000"):
        protovox.suggest(vectors, 0)


def test_the_filled_in_manifest_goes_back_to_fit_from_any_folder(model, new, tmp_path, monkeypatch):
    model.save(tmp_path / "model")
    new.drop(columns="label").to_csv(tmp_path / "pool.csv", index=False)
    monkeypatch.chdir(tmp_path)
    done = CliRunner().invoke(app, ["predict", "model", "pool.csv", "--suggest", "3", "--out", "out/p.csv"])
    assert "p.suggested.csv" in done.output
    filled = pd.read_csv("out/p.suggested.csv")
    assert list(filled["path"]) == list(protovox.suggest("pool.csv", 3, model=model).table["path"])
    filled["label"] = filled["path"].map(new.set_index("path")["label"])
    filled.to_csv("out/p.suggested.csv", index=False)
    assert len(protovox.add(model, "out/p.suggested.csv").head.examples) == len(model.head.examples) + 3
