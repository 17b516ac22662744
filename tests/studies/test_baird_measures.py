import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from protovox.studies.baird.experiments import Points, classify, pair_distances


def points(places, labels, speakers):
    return Points(torch.tensor(places, dtype=torch.float32)[:, None], np.array(labels), np.array(speakers))


def test_f1_is_macro_over_balanced_episodes_and_its_interval_counts_speakers():
    support = points([0] * 6 + [10] * 6, [0] * 6 + [1] * 6, ["s"] * 12)
    places, labels = (
        [1] * 400 + [9] * 20 + [4] * 20,
        [0] * 400 + [1] * 40,
    )  # half of class 1 is predicted as 0
    by_speaker, by_clip = (
        classify(support, support.embeddings, points(places, labels, speakers), seed=0)
        for speakers in (list("abc" * 140 + "d" * 20), [""] * 440)
    )
    assert by_speaker.estimate.value == by_clip.estimate.value == pytest.approx((0.8 + 2 / 3) / 2, abs=0.02)
    assert by_speaker.estimate.value < by_speaker.best < 0.8
    assert by_speaker.estimate.low < by_clip.estimate.low - 0.1


def test_a_gain_that_two_speakers_happen_to_share_keeps_the_uncertainty_of_its_clips():
    support = points([0, 10], [0, 1], ["s"] * 2)
    worse, better = (
        classify(support, support.embeddings, points(places * 2, [0, 0, 1, 1] * 2, list("aaaabbbb")), seed=0)
        for places in ([0, 0, 0, 10], [0, 0, 10, 10])
    )
    gain = better.gain_over(worse)
    assert gain.value == pytest.approx(1 - (0.8 + 2 / 3) / 2) and gain.low < 0


def test_pair_distances_are_to_the_nearest_source_clip_of_the_same_class():
    rng = np.random.default_rng(0)
    new, real = (
        Points(torch.tensor(rng.normal(5, 1, (n, 7))), np.arange(n) % 3, np.zeros(n)) for n in (20, 30)
    )
    expected = {k: cdist(new.embeddings[k::3], real.embeddings[k::3]).min(1).mean() for k in range(3)}
    assert pair_distances(new, real) == pytest.approx(expected)
    assert pair_distances(real, real) == {0: 0, 1: 0, 2: 0}
