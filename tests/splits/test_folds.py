import numpy as np
import pytest

from protovox.splits.folds import balanced_folds, join


def test_rows_that_share_any_key_are_joined_and_blanks_join_nothing():
    groups = join(np.array(["a", "a", "b", "c", "", ""], dtype=object), np.array([0, 1, 1, 2, 3, 4]))
    assert groups.tolist() == [0, 0, 0, 1, 2, 3]


@pytest.mark.parametrize("seed", range(20))
def test_groups_stay_whole_and_no_fold_is_empty(seed):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(count := rng.integers(3, 15)), rng.integers(1, 60, count))
    fold = balanced_folds(groups, [rng.integers(4, size=len(groups))], [8, 1, 1], rng)
    assert set(fold) == {0, 1, 2}
    assert len(set(zip(groups, fold, strict=True))) == count


@pytest.mark.parametrize("seed", range(5))
def test_ten_speakers_fall_six_two_two_with_the_sexes_even(seed):
    speakers = np.repeat(np.arange(10), 8)
    fold = balanced_folds(speakers, [np.arange(80) % 4, speakers % 2], [6, 2, 2], np.random.default_rng(seed))
    assert [np.bincount(speakers[fold == f] % 2).tolist() for f in range(3)] == [[24, 24], [8, 8], [8, 8]]
