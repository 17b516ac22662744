import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

from protovox.corpus.embeddings import Embeddings
from protovox.corpus.load import load_corpus
from protovox.splits.copies import find_duplicates, link_duplicates, match_embeddings
from protovox.splits.neighbours import most_alike


@pytest.fixture
def in_leaves(monkeypatch):
    monkeypatch.setattr("protovox.splits.neighbours.MOST_COMPARED_IN_FULL", 10)
    monkeypatch.setattr("protovox.splits.neighbours._LEAF", 40)


def test_a_small_corpus_gets_the_neighbours_that_scikit_learn_finds():
    points = np.random.default_rng(0).standard_normal((700, 12), np.float32)
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    expected = NearestNeighbors(n_neighbors=3).fit(points).kneighbors()[1]
    np.testing.assert_array_equal(most_alike(points, 3, points)[1], expected)


def test_a_search_in_leaves_finds_each_pair_of_all_but_equal_vectors(in_leaves):
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((3000, 1, 600), np.float32)
    vectors[:200] = vectors[200:400] + rng.normal(0, 0.02, (200, 1, 600))
    vectors[400:550] = vectors[-1]  # more equal ones than a leaf holds
    groups = link_duplicates(match_embeddings(whole := Embeddings(vectors), whole))
    np.testing.assert_array_equal(groups[:200], groups[200:400])
    assert len(set(groups[400:550])) <= 3
    assert len(set(groups[200:400]) | set(groups[550:])) == 2650


def test_a_search_in_leaves_finds_noisy_copies_of_speech(data, in_leaves):
    audio = [x for _, x in load_corpus(data / "fsdd").take(np.arange(0, 1200, 2)).waveforms()]
    rng = np.random.default_rng(0)
    noisy = [np.pad(x + rng.normal(0, x.std() / 10, len(x)), (99, 0)) for x in audio[::10]]
    groups = find_duplicates(load_corpus({"audio": audio + noisy, "rate": 16000}, labelled=False))
    assert np.mean(groups[:600:10] == groups[600:]) >= 0.9
    assert len(set(groups[:600])) == 600
