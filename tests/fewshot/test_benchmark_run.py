from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score
from torch.testing import assert_close

from protovox.errors import InputError
from protovox.fewshot.episodes import ABSENT, Shape
from protovox.fewshot.held_out import uar_estimate
from protovox.fewshot.methods.registry import MethodSpec
from protovox.fewshot.network import TrainingOptions
from protovox.fewshot.solvers import PrototypeSolver
from protovox.recognition.benchmark_run import BenchmarkRun, Protocol


def folds_of(examples, **protocol):
    return Protocol(**protocol).draw(examples.labels, examples.groups, [], np.random.default_rng(0))


@pytest.mark.parametrize("distance", ["mahalanobis", "euclidean", "cosine"])
@pytest.mark.parametrize(("shots", "variants"), [(1, 0), (1, 2), (4, 2), (15, 0)])
def test_inner_products_give_what_the_embeddings_give(make_examples, distance, shots, variants):
    examples = make_examples(variants=variants)
    episodes = examples.sampler().draw(Shape(3, shots, 2), 5, np.random.default_rng(0))
    direct, fast = PrototypeSolver(examples, []), PrototypeSolver(examples, [episodes] * 1000)
    assert direct.products is None
    assert fast.products is not None
    ours, theirs = (solver.logits(episodes, distance).log_softmax(-1) for solver in (fast, direct))
    assert_close(ours, theirs, atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize("new_classes", [False, True])
def test_nothing_is_trained_on_a_query_speaker_or_a_held_out_class(make_examples, new_classes):
    examples = make_examples(classes=7)
    asked = set()
    for fold in folds_of(examples, shots=[2], episodes=20, new_classes=new_classes):
        episodes = fold.episodes[2]
        query = episodes.query[episodes.query != ABSENT]
        assert not set(examples.groups[query]) & set(
            examples.groups[[*fold.training, *episodes.support.flat]]
        )
        assert bool(set(examples.labels[query]) & set(examples.labels[fold.training])) != new_classes
        asked |= set(examples.labels[query])
    assert asked == set(range(7))


def test_default_shots_are_those_that_fit_but_asked_ones_are_refused(make_examples):
    examples = make_examples(takes=3)
    assert list(folds_of(examples)[0].episodes) == [1, 5]
    with pytest.raises(InputError, match="too few for 20 shots"):
        folds_of(examples, shots=[20])


@pytest.mark.parametrize("name", ["prototypical", "siamese"])
def test_labels_that_mean_nothing_score_chance_and_real_ones_do_not(make_examples, name):
    real = make_examples(speakers=12)
    shuffled = replace(real, labels=np.random.default_rng(1).permutation(real.labels))
    recalls = [
        BenchmarkRun(
            "", each, folds_of(each, shots=[5], ways=2, folds=3), each.groups, TrainingOptions(steps=10)
        )
        .score(MethodSpec.parse(name))[0]
        .recall
        for each in (real, shuffled)
    ]
    assert recalls[0].low > 0.8
    assert recalls[1].low < 0.5 < recalls[1].high


def test_unlabelled_clips_reach_only_the_graph_network(make_examples):
    examples = make_examples()
    folds = folds_of(examples, shots=[2], unlabelled=3, episodes=10, folds=2)
    cut = [
        replace(t, episodes={2: replace(t.episodes[2], support=t.episodes[2].support[..., :2])})
        for t in folds
    ]
    run = BenchmarkRun("", examples, folds, examples.groups, TrainingOptions(steps=2, unlabelled=3))
    without = replace(run, folds=cut, options=TrainingOptions())
    assert (
        run.score(MethodSpec.parse("prototypical"))[0].recall
        == without.score(MethodSpec.parse("prototypical"))[0].recall
    )
    assert run.score(MethodSpec.parse("gnn"))[0].recall.value > 0.5


def test_uar_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    labels, predicted = random.choice(3, (2, 200), p=[0.7, 0.2, 0.1])
    estimate = uar_estimate(random.integers(8, size=200), labels, predicted)
    assert estimate.value == pytest.approx(balanced_accuracy_score(labels, predicted))
