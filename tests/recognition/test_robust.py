"""Fitting for other channels, and classes that are confounded with one."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.signal
import torch

import protovox
from protovox.corpus.load import load_corpus
from protovox.fewshot import degradation

KEPT = Path(__file__).parent / "format_1"


def altered(table, change):
    clips = load_corpus(table)
    audio = dict(clips.waveforms())
    return table[["label", "speaker"]].assign(audio=[change(audio[n]) for n in range(len(table))], rate=16000)


def hiss(samples):
    noise = np.random.default_rng(len(samples)).uniform(-1, 1, len(samples)).astype(np.float32)
    return samples + 0.5 * samples.std() * noise


def echo(samples):
    response = np.zeros(6000)
    response[::173] = np.cos(np.arange(35) ** 2) * 0.93 ** np.arange(35)
    return scipy.signal.fftconvolve(samples, response).astype(np.float32)


def without_copies(model):
    head = model.head.with_examples(replace(model.head.examples, degraded=None))
    return replace(model, head=head)


def margins(model, clips):
    """Each clip's logits, in units of their spread over the clips."""
    logits = model.head.score(torch.from_numpy(model.embeddings(load_corpus(clips), "cpu").values))[0]
    return logits / logits.std()


def test_degraded_copies_steady_the_answers_in_an_unseen_room(model, new):
    echoing = altered(new, echo)
    robust, plain = (
        np.abs(margins(each, echoing) - margins(each, new)).mean() for each in (model, without_copies(model))
    )
    assert robust < 0.9 * plain


def test_a_large_corpus_has_copies_of_only_some_clips_also_after_adding(known, new, monkeypatch, tmp_path):
    monkeypatch.setattr(degradation, "_MOST_COPIES", 12)
    protovox.fit(known, layers=[1], out=tmp_path, shrinkage=1)
    assert len(protovox.load_model(tmp_path).head.examples.degraded.rows) == 12
    rows = protovox.add(tmp_path, new).head.examples.degraded.rows
    assert len(set(rows)) == 12 and (rows >= len(known)).sum() == 4


def test_labels_that_belong_to_speakers_get_no_degraded_copies(known):
    patients = known.assign(label=np.where(known["speaker"] < "k", "ill", "well"))
    assert protovox.fit(patients, task="content").head.examples.degraded is None


def test_a_frozen_encoder_learns_from_the_users_own_alterations(known, new):
    options = {"layers": [1], "augment": False}
    plain, taught = protovox.fit(known, **options), protovox.fit(known, augment_with="noise=5:15", **options)
    noisy = altered(new, hiss)
    moved = [np.abs(margins(each, noisy) - margins(each, new)).mean() for each in (plain, taught)]
    assert moved[1] < 0.9 * moved[0]
    assert protovox.add(taught, new[:2]).head.examples.changes[-1].abs().sum() > 0


def test_a_class_from_another_channel_is_named_and_neither_counts_nor_captures(known, new, tmp_path):
    protovox.fit(known[known["label"] != "3"], out=tmp_path)
    protovox.add(tmp_path, altered(known[known["label"] == "3"], hiss), out=tmp_path)
    model = protovox.load_model(tmp_path)
    assert [each.label for each in model.class_confounds] == ["3"]
    held = model.validation.held
    recalls = [(held.logits[held.labels == each].argmax(1) == each).mean() for each in range(3)]
    assert model.expected.value == pytest.approx(np.mean(recalls)) and "leaves out" in model.expected.reason
    others = altered(new[new["label"] != "3"], hiss)
    fair, plain = (margins(each, others).argmax(1) == 3 for each in (model, without_copies(model)))
    assert fair.mean() < 0.1 < plain.mean()
    assert (margins(model, altered(new[new["label"] == "3"], hiss)).argmax(1) == 3).mean() >= 0.5


def test_a_model_of_format_version_1_takes_more_clips_as_it_did():
    old, time = protovox.load_model(KEPT / "tones"), np.arange(8000) / 16000
    audio = [np.sign(np.sin(2 * np.pi * hertz * time)) * np.hanning(8000) for hertz in (1500, 1550)]
    grown = protovox.add(old, {"audio": audio, "rate": 16000, "label": ["shrill"] * 2})
    assert grown.head.examples.degraded is None and not grown.recipe.trims_noise
    assert (
        grown.classes[margins(grown, {"audio": audio, "rate": 16000, "label": ["x"] * 2})[0].argmax()]
        == "shrill"
    )
