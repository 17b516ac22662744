import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.manifold import TSNE, trustworthiness

from protovox.html.tsne import tsne


def layout(vectors, seed=0):
    return tsne(np.asarray(vectors, np.float32), np.random.default_rng(seed))


def test_neighbours_are_kept_as_well_as_scikit_learn_keeps_them():
    vectors = load_digits().data[:300]
    theirs = trustworthiness(vectors, TSNE(random_state=0).fit_transform(vectors))
    assert trustworthiness(vectors, layout(vectors)) > theirs - 0.005


def test_the_same_seed_gives_the_same_map():
    vectors = load_digits().data[:60]
    assert np.array_equal(layout(vectors, 3), layout(vectors, 3))


@pytest.mark.parametrize("points", [4, 8, 20, 100])
@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_two_groups_stay_apart_at_any_size_and_scale(points, scale):
    side = np.arange(points) % 2
    places = layout((np.random.default_rng(points).normal(size=(points, 10)) + 8 * side[:, None]) * scale)
    distances = np.linalg.norm(places[:, None] - places, axis=2) + np.diag(np.full(points, np.inf))
    assert np.array_equal(side[distances.argmin(axis=1)], side)


@pytest.mark.parametrize(
    "vectors", [np.eye(1), np.eye(2), np.eye(3), np.ones((9, 4)), np.eye(2).repeat(99, 0)]
)
def test_few_or_identical_vectors_get_finite_places(vectors):
    places = layout(vectors)
    assert places.shape == (len(vectors), 2)
    assert np.isfinite(places).all()
