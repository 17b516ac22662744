import numpy as np
import pytest

from protovox.stats.effects import class_effects


def draw(rng, effects, speakers=8, clips=120):
    """Speakers with very different levels, each of whom favours one class."""
    who = rng.integers(speakers, size=clips)
    labels = np.where(rng.random(clips) < 0.5, who % len(effects), rng.integers(len(effects), size=clips))
    habits = rng.normal(0, 10, (speakers, 1)) + rng.normal(size=(speakers, len(effects)))
    return habits[who, labels] + np.array(effects)[labels] + rng.normal(size=clips), labels, who


def test_the_effects_are_those_of_a_regression_on_indicators():
    values, labels, who = draw(np.random.default_rng(0), [3, -1, -2])
    expected = np.linalg.lstsq(np.hstack([np.eye(3)[labels], np.eye(8)[who]]), values)[0][:3]
    found = class_effects(values, 2 * labels, who, who, "speakers")
    assert [found[label].value for label in (0, 2, 4)] == pytest.approx(expected - expected.mean())


def test_the_intervals_cover_the_true_effect():
    rng, covered = np.random.default_rng(1), []
    for _ in range(200):
        values, labels, who = draw(rng, [3, -1, -2])
        found = class_effects(values, labels, who, who, "speakers")[0].estimate()
        covered.append(found.low <= 3 <= found.high)
    assert 0.92 <= np.mean(covered) <= 0.99


def test_classes_that_share_no_speaker_have_no_effects():
    who = np.arange(20) % 4
    assert class_effects(np.arange(20.0), who % 2, who, who, "speakers") == {}
