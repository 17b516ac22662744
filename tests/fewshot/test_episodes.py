import numpy as np
import pytest

from protovox.errors import InputError
from protovox.fewshot.episodes import ABSENT, Sampler, Shape


def random_corpus(seed, clips=300, classes=5, speakers=8):
    random = np.random.default_rng(seed)
    labels = random.choice(classes, clips, p=np.arange(2, classes + 2) / np.arange(2, classes + 2).sum())
    return labels, random.integers(speakers, size=clips)


def draw(sampler, shape, count=50, **options):
    return sampler.draw(shape, count, np.random.default_rng(0), **options)


@pytest.mark.parametrize("seed", range(5))
def test_support_and_query_share_no_speaker_and_hold_distinct_clips_of_the_right_class(seed):
    labels, speakers = random_corpus(seed)
    episodes = draw(Sampler(labels, speakers), Shape(3, 6, 4))
    for classes, support, query in zip(episodes.classes, episodes.support, episodes.query, strict=True):
        assert len(set(classes)) == 3
        assert (labels[support] == classes[:, None]).all()
        assert (labels[query] == classes[:, None]).all()
        assert len({*support.flat, *query.flat}) == 3 * (6 + 4)
        assert not set(speakers[support].flat) & set(speakers[query].flat)


def test_every_clip_of_a_class_is_equally_likely_in_the_support():
    labels, speakers = np.repeat([0, 1], 12), np.tile(np.arange(6), 4)
    counts = np.bincount(draw(Sampler(labels, speakers), Shape(2, 3, 2), 4000).support.ravel())
    np.testing.assert_allclose(counts, 1000, rtol=0.1)


def test_groups_within_classes_are_divided_class_by_class():
    speakers, recordings = np.repeat(np.arange(20), 6), np.repeat(np.arange(60), 2)
    episodes = draw(Sampler(speakers, recordings), Shape(20, 4, 2))
    assert (episodes.query != ABSENT).all()
    for support, query in zip(episodes.support, episodes.query, strict=True):
        assert not set(recordings[support].flat) & set(recordings[query].flat)


def test_balance_evens_out_a_lopsided_column_on_both_sides():
    speakers = np.repeat(np.arange(12), 20)
    labels, female = np.tile([0, 1], 120), speakers < 3
    episodes = draw(Sampler(labels, speakers, [female]), Shape(2, 6, 4))
    assert (female[episodes.support].sum(2) == 3).all()
    assert (female[episodes.query].sum(2) == 2).all()


def test_a_small_class_gives_fewer_queries_but_a_full_support():
    labels = np.repeat([0, 1], [40, 6])
    episodes = draw(Sampler(labels), Shape(2, 5, 5))
    assert (episodes.support != ABSENT).all()
    assert ((episodes.query != ABSENT).sum(2) == np.where(episodes.classes == 1, 1, 5)).all()


def test_a_class_too_small_is_named_unless_it_may_repeat():
    sampler = Sampler(["anger"] * 20 + ["sadness"] * 3)
    with pytest.raises(InputError, match=r'"sadness" has 3 clips.*--shots 2'):
        draw(sampler, Shape(2, 5, 5))
    episodes = draw(sampler, Shape(2, 5, 1), repeat=True)
    assert ((episodes.support >= 20) == (episodes.classes == 1)[..., None]).all()
    assert not any(set(s.flat) & set(q.flat) for s, q in zip(episodes.support, episodes.query, strict=True))
    assert sampler.fitted(Shape(5, 20, 20)) == Shape(2, 1, 2)


def test_fixed_sides_and_a_subset_of_rows_are_respected():
    labels, speakers = random_corpus(0)
    sampler = Sampler(labels, speakers, among=np.flatnonzero(speakers != 7), queried=speakers < 2)
    episodes = draw(sampler, Shape(None, 4, 3))
    assert set(speakers[episodes.query[episodes.query != ABSENT]]) == {0, 1}
    assert set(speakers[episodes.support].flat) == {2, 3, 4, 5, 6}


def test_a_large_class_is_drawn_evenly_from_the_right_side_without_repeats(monkeypatch):
    monkeypatch.setattr("protovox.fewshot.episodes._LARGE_CLASS", 5)
    labels, groups = np.repeat([0, 1], 10), np.tile(np.arange(10), 2)
    sampler = Sampler(labels, groups, queried=groups < 3)
    episodes = sampler.draw(Shape(2, 4, 5), 3500, np.random.default_rng(0))
    assert (labels[episodes.support] == episodes.classes[..., None]).all()
    assert (np.diff(np.sort(episodes.support)) > 0).all()
    assert (np.sort(groups[episodes.query[..., :3]]) == [0, 1, 2]).all() and (
        episodes.query[..., 3:] == -1
    ).all()
    for shot in range(4):
        counts = np.bincount(groups[episodes.support[..., shot]].ravel())
        assert not counts[:3].any() and abs(counts[3:] - 1000).max() < 120
