from itertools import product

import numpy as np
import pandas as pd
import pytest

from protovox.recognition.spotting.annotations import audacity_labels, textgrid
from protovox.recognition.spotting.dtw import WARP_COST, align
from protovox.recognition.spotting.matching import Background, aligned, best_apart, matches

AWKWARD = ['say "no"', "tab\there", "zwölf 十二", "two\nlines", "=1+1"]


@pytest.mark.parametrize("seed", range(10))
def test_dtw_finds_the_best_of_all_paths_to_each_frame(seed):
    rng = np.random.default_rng(seed)
    rows, columns = rng.integers(1, 6), rng.integers(1, 9)
    similarities = rng.uniform(-1, 1, (rows, columns)).astype(np.float32)
    best = {}
    for first, steps in product(range(columns), product(range(3), repeat=rows - 1)):
        path = np.cumsum([first, *steps])
        if path[-1] < columns:
            total = similarities[0, first] + sum(
                similarities[row, at - (step == 2) : at + 1].mean() - WARP_COST * (step != 1)
                for row, (at, step) in enumerate(zip(path[1:], steps, strict=True), start=1)
            )
            best[path[-1]] = max(best.get(path[-1], (-np.inf,)), (total / rows, path.tolist()))
    found = align(similarities)
    np.testing.assert_allclose(found.means, [best[end][0] for end in range(columns)], atol=1e-6)
    assert found.paths(np.arange(columns)).T.tolist() == [best[end][1] for end in range(columns)]


def spoken(word, frames, rng):
    stretched = word[np.linspace(0, len(word), frames, endpoint=False).astype(int)]
    return stretched + 0.5 * rng.standard_normal(stretched.shape, np.float32)


@pytest.mark.parametrize("seed", range(5))
def test_a_phrase_is_found_at_any_pace_but_one_with_another_beginning_is_not(seed):
    rng = np.random.default_rng(seed)
    phrase, other = rng.standard_normal((2, 25, 128), np.float32).repeat(2, axis=1)
    frames = rng.standard_normal((2000, 128), np.float32)
    frames[100:130], frames[500:585] = spoken(phrase, 30, rng), spoken(phrase, 85, rng)
    frames[900:950] = spoken(np.concatenate([other[:20], phrase[20:]]), 50, rng)
    background = Background.of(frames)
    examples = aligned([spoken(phrase, length, rng) for length in (40, 50, 65)], background)
    starts, ends, scores = matches(*map(background.standardised, (examples, frames)), 0.36)
    kept = best_apart(starts, ends, scores)
    np.testing.assert_allclose(
        sorted(zip(starts[kept], ends[kept], strict=True)), [(100, 130), (500, 585)], atol=3
    )


def test_sure_matches_help_to_find_those_in_the_same_voice():
    rng = np.random.default_rng(0)
    word, voice, frames = (rng.standard_normal((count, 256), np.float32) for count in (20, 20, 4000))
    frames[100:120] = word + 3 * voice
    background = Background.of(frames)
    example = background.standardised(word[None])
    assert not len(matches(example, background.standardised(frames), 0.36)[0])
    for start in (300, 500, 700):
        frames[start : start + 20] = word + voice
    assert 100 in matches(example, background.standardised(frames), 0.36)[0]


def test_a_better_match_displaces_one_that_it_overlaps_but_not_its_neighbour():
    starts, ends = np.array([0, 18, 25, 22, 60]), np.array([20, 40, 32, 44, 70])
    assert best_apart(starts, ends, np.array([0.5, 0.9, 0.8, 0.7, 0.1])) == [1, 0, 4]


@pytest.fixture
def hits():
    rows = [(number, number + 0.5, label) for number, label in enumerate(AWKWARD)]
    return pd.DataFrame([*rows, (4.4, 5.0, AWKWARD[-1])], columns=["start", "end", "label"])


def test_praat_reads_the_textgrid_with_every_label_as_it_was(hits, tmp_path):
    from parselmouth import praat, read

    (tmp_path / "a.TextGrid").write_text(textgrid(hits, [*AWKWARD, "absent"], 5.0), encoding="utf-8")
    grid, marked = read(str(tmp_path / "a.TextGrid")), []
    assert [praat.call(grid, "Get tier name", tier) for tier in range(1, 7)] == [*AWKWARD, "absent"]
    for tier in range(1, 7):
        questions = "Get start time of interval", "Get end time of interval", "Get label of interval"
        numbers = range(1, praat.call(grid, "Get number of intervals", tier) + 1)
        intervals = [tuple(praat.call(grid, ask, tier, number) for ask in questions) for number in numbers]
        assert [0, *(end for _, end, _ in intervals)] == [*(start for start, _, _ in intervals), 5]
        marked += [interval for interval in intervals if interval[2]]
    assert marked == [*list(hits.itertuples(index=False, name=None))[:-1], (4.5, 5.0, "=1+1")]


def test_audacity_gets_three_fields_on_one_line_for_each_hit(hits):
    rows = [line.split("\t") for line in audacity_labels(hits).splitlines()]
    assert [(float(start), float(end)) for start, end, _ in rows] == list(
        zip(hits.start, hits.end, strict=True)
    )
    assert [row[2] for row in rows] == ['say "no"', "tab here", "zwölf 十二", "two lines", "=1+1", "=1+1"]
