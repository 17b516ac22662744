import numpy as np
import pytest
from scipy import stats

from protovox.evaluation.clipset import Units
from protovox.evaluation.scores.similarity import Tally
from protovox.stats.intervals import Sampled, jackknife


def f1_estimate(speakers, labels, predicted, classes):
    return Tally(Units(*np.unique(speakers, return_inverse=True), "speaker"), labels, predicted, classes).f1()


def mean_of(values, sample="speakers"):
    parts = np.column_stack([values, np.ones(len(values))])
    return jackknife(np.arange(len(values)), parts, lambda total: total[..., 0] / total[..., 1], sample)


A, B = np.random.default_rng(0).normal([[0], [1]], [[1], [3]], (2, 7))


def ends(estimate):
    return pytest.approx((estimate.low, estimate.high))


def test_a_mean_gets_students_interval():
    assert tuple(stats.ttest_1samp(A, 0).confidence_interval()) == ends(mean_of(A).estimate())


def test_differences_are_paired_within_a_sample_and_welchs_across_samples():
    assert tuple(stats.ttest_rel(A, B).confidence_interval()) == ends((mean_of(A) - mean_of(B)).estimate())
    welch = stats.ttest_ind(A, B[:5], equal_var=False).confidence_interval(0.99)
    assert tuple(welch) == ends((mean_of(A) - mean_of(B[:5], "others")).estimate(level=0.99))


def test_the_detectable_value_has_a_power_of_four_in_five():
    sampled = mean_of(A)
    power = stats.nct(6, sampled.detectable() / sampled.error).sf(stats.t(6).ppf(0.975))
    assert power == pytest.approx(0.8, abs=0.02)


def test_a_perfect_score_gets_wilsons_interval():
    labels = np.arange(60) % 2
    found = f1_estimate(np.arange(60) // 10, labels, labels, 2)
    wilson = stats.binomtest(60, 60).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx(tuple(wilson), abs=1e-4)


def test_errors_that_cluster_by_speaker_widen_the_interval():
    labels, wrong = np.arange(120) % 2, np.arange(120) < 24
    clustered = f1_estimate(np.arange(120) // 24, labels, labels ^ wrong, 2)
    even = f1_estimate(np.arange(120) % 5, labels, labels ^ wrong, 2)
    assert clustered.high - clustered.low > 3 * (even.high - even.low)


def test_one_unit_gives_a_value_and_a_reason():
    found = f1_estimate(np.zeros(4), np.array([0, 0, 1, 1]), np.array([0, 0, 1, 1]), 2)
    assert (found.value, found.low) == (1, None)
    assert found.reason


def test_without_samples_the_p_value_is_that_of_the_normal_distribution():
    assert Sampled(-0.2, {}, least_error=0.1).p_value() == pytest.approx(2 * stats.norm.sf(2))
