from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import butter, sosfilt
from scipy.stats import fisher_exact

import protovox
from protovox.audio.transforms.waveform import add_noise, reverberate
from protovox.clinical.class_confounds import _chance, class_confounds
from protovox.clinical.conditions import measure_conditions
from protovox.clinical.confounds import confound_lines
from protovox.corpus.load import load_corpus

CHANNELS = {
    "bandwidth": lambda samples, _: sosfilt(butter(4, (300, 3400), "band", fs=16000, output="sos"), samples),
    "noise": lambda samples, random: add_noise(samples, 15, random),
    "reverberation": lambda samples, random: reverberate(samples, 0.6, random),
}


@pytest.fixture(scope="module")
def emotions(data):
    table = load_corpus(data / "emodb").table.groupby("label").sample(7, random_state=0)
    audio = dict(load_corpus(table).waveforms())
    return table[["label", "speaker"]].assign(audio=[audio[row] for row in range(len(table))], rate=16000)


def altered(clips, labels, cause):
    random, pairs = np.random.default_rng(0), zip(clips["label"], clips["audio"], strict=True)
    return clips.assign(audio=[CHANNELS[cause](x, random) if label in labels else x for label, x in pairs])


def named(clips):
    return class_confounds(measure_conditions(load_corpus(clips)), clips["label"].to_numpy())


def test_anger_is_not_named_for_being_brighter_than_sadness(emotions):
    assert named(emotions) == named(emotions.query("label in ['anger', 'sadness']")) == []


@pytest.mark.parametrize("cause", CHANNELS)
def test_one_class_from_another_channel_is_named_with_its_cause(emotions, cause):
    found = named(altered(emotions, ["sadness"], cause))
    assert [(each.label, each.cause, each.is_poorer) for each in found] == [("sadness", cause, True)]


def test_the_smaller_side_is_named_and_a_shared_channel_is_not(emotions):
    (studio,) = named(altered(emotions, ["anger", "neutral", "sadness"], "bandwidth"))
    assert (studio.label, studio.is_poorer) == ("happiness", False)
    assert named(altered(emotions, set(emotions["label"]), "bandwidth")) == []
    assert "Confound: Odd." in confound_lines([], False, True, [replace(studio, text="Odd.")])[1]


def test_inspect_says_it_in_plain_words(emotions):
    text = " ".join(repr(protovox.inspect(altered(emotions, ["neutral"], "bandwidth"))).split())
    assert 'class "neutral" lack the high frequencies' in text and "none predicts" not in text


def test_clips_that_were_never_measured_name_nothing():
    assert class_confounds(pd.DataFrame(), np.array(list("aabb"))) == []


def test_the_exact_test_agrees_with_scipy():
    random = np.random.default_rng(0)
    for _ in range(20):
        own, rest = random.random(6) < 0.7, random.random(15) < 0.2
        counts = [[own.sum(), (~own).sum()], [rest.sum(), (~rest).sum()]]
        assert _chance(own, rest) == pytest.approx(fisher_exact(counts, "greater").pvalue)
