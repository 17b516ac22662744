import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import balanced_accuracy_score

import protovox
from protovox.corpus.labelling import ReadOptions
from protovox.corpus.load import load_partly_labelled
from protovox.errors import InputError


def clips(count, seed, classes=4):
    """Classes that overlap so much that a few examples place them badly."""
    random, labels = np.random.default_rng(seed), np.arange(count) % classes
    values = 0.45 * np.random.default_rng(0).normal(size=(4, 60))[labels] + random.normal(size=(count, 60))
    return pd.DataFrame(
        {"vector": list(values), "label": labels.astype(str), "speaker": np.arange(count) // 4 % 5}
    )


def partly(labelled, others):
    return pd.concat([labelled, others.assign(label=None)], ignore_index=True)


def uar(model):
    test = clips(800, 99)
    return balanced_accuracy_score(test["label"], protovox.predict(model, test).predicted)


def said(model):
    return " ".join(str(model).split())


def test_rows_without_a_label_help_but_never_enter_the_expected_score():
    gains = []
    for seed in range(1, 4):
        alone, both = protovox.fit(clips(20, seed)), protovox.fit(partly(clips(20, seed), clips(300, 9)))
        assert both.expected == alone.expected
        assert np.array_equal(both.validation.held.logits, alone.validation.held.logits)
        gains.append(uar(both) - uar(alone))
    assert np.mean(gains) > 0.03
    assert "20 clips of 4 classes" in said(both)
    assert "Found 300 rows without a label. Refined the prototypes" in said(both)


def test_rows_of_one_class_or_of_other_sounds_cost_little():
    alone = protovox.fit(clips(20, 1))
    assert uar(protovox.fit(partly(clips(20, 1), clips(200, 9, classes=1)))) > uar(alone) - 0.02
    foreign = clips(200, 9).assign(vector=lambda rows: rows["vector"] + 5)
    model = protovox.fit(partly(clips(20, 1), foreign))
    assert torch.equal(model.head.prototypes.directions, alone.head.prototypes.directions)
    assert "Left out 200 rows without a label" in said(model)


@pytest.mark.parametrize(
    ("labelled", "split", "method", "why"),
    [
        (20, "test", "prototypical", "resemble the labelled"),
        (20, "train", "prototypical:cosine", "only the default method"),
        (400, "train", "prototypical", "labels a class"),
    ],
)
def test_the_output_says_why_rows_were_left_out(labelled, split, method, why):
    model = protovox.fit(partly(clips(labelled, 1), clips(40, 9).assign(split=split)), method=method)
    assert "Left out 40 rows without a label" in said(model)
    assert why in said(model)


def test_a_stored_model_keeps_its_unlabelled_clips_for_when_more_are_added(tmp_path):
    first, later, others = clips(20, 1), clips(8, 2), clips(100, 9)
    model = protovox.fit(partly(first, others[:60]), out=tmp_path)
    assert uar(protovox.load_model(tmp_path)) == uar(model)
    grown = protovox.add(tmp_path, partly(later, others[60:]))
    whole = protovox.fit(partly(pd.concat([first, later]), others))
    assert len(grown.head.examples) == 28
    assert torch.allclose(grown.head.prototypes.directions, whole.head.prototypes.directions, atol=1e-3)


def test_the_options_of_reading_apply_to_the_labelled_rows():
    table = partly(clips(20, 1), clips(7, 9))
    labelled, others = load_partly_labelled(table, ReadOptions(label_map={"0": "x"}, classes=["x", "1"]))
    assert (labelled.classes, len(labelled), others.classes, len(others)) == (["1", "x"], 10, [], 7)
    with pytest.raises(InputError, match="has no labels"):
        protovox.fit(table.assign(label=""))
