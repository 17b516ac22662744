import numpy as np
import pytest

from protovox.html.charts import axis, legible, worst_confusions
from protovox.stats.intervals import Estimate
from protovox.terminal import figure, number


def test_an_axis_holds_every_interval_with_a_few_ticks_and_one_at_zero():
    rng = np.random.default_rng(0)
    for _ in range(200):
        low, value, high = np.sort(rng.normal(size=3)) * 10 ** rng.uniform(-3, 2)
        scale = axis([Estimate(value, low, high), Estimate(None), None, np.nan], -0.05, 0.05)
        assert scale.low <= low <= high <= scale.high
        assert 3 <= len(scale.ticks) <= 8
        assert 0 in scale.ticks
        assert scale.at(value) == pytest.approx(np.interp(value, [scale.low, scale.high], [0, 100]), abs=0.06)


def test_the_commonest_mistakes_leave_out_right_answers():
    assert worst_confusions([[9, 1, 0], [0, 9, 0], [4, 0, 9]]) == [(2, 0, 4), (0, 1, 1)]


def test_numbers_never_show_a_signed_zero_or_nan():
    shown = [number(value, signed=True) for value in (-0.001, 0.001, 0.04, -0.04, None, np.nan)]
    assert shown == ["0.00", "0.00", "+0.04", "-0.04", "n/a", "n/a"]
    assert [figure(value) for value in (0.5, 12.34, 99.99, 1234.5)] == ["0.500", "12.3", "100", "1,234"]


def test_a_label_that_would_cover_another_is_left_out():
    labels = [("happiness", 100, 50), ("anger", 130, 55), ("fear", 130, 80), ("calm", 200, 50)]
    assert [text for text, _, _ in legible(labels)] == ["happiness", "fear", "calm"]
