from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from protovox.fewshot.examples import Degraded
from protovox.fewshot.head import Choice, Head, feature_scale
from protovox.fewshot.methods.registry import MethodSpec
from protovox.fewshot.network import TrainingOptions
from protovox.fewshot.prototypes import Prototypes
from protovox.fewshot.scatter import Scatter


def of_speakers(examples, speakers):
    return Scatter.joined(
        [Scatter.of(examples, np.flatnonzero(examples.groups == each)) for each in speakers]
    )


@pytest.mark.parametrize("variants", [0, 2])
def test_the_sums_of_folds_give_the_prototypes_of_their_clips(make_examples, variants):
    examples = make_examples(takes=300, speakers=3, variants=variants)
    examples = examples.take(np.flatnonzero((examples.labels != examples.groups) & (examples.labels < 3)))
    examples = replace(examples, blocks=examples.blocks * torch.logspace(-3, 3, 24))
    seen = examples.take(np.flatnonzero(examples.groups < 2))
    scale = feature_scale(seen)
    support = seen.scaled(scale)
    expected = Prototypes.fit(
        support.embeddings, support.members, shrinkage=0.25, variation=support.variation
    )
    found = of_speakers(examples, [0, 1]).prototypes(0.25, scale)
    for part in ("centre", "means", "directions"):
        assert_close(getattr(found, part), getattr(expected, part), atol=1e-3, rtol=1e-3)


def test_degraded_copies_of_the_kept_clips_enter_the_covariance_with_their_weight(make_examples):
    examples, random = make_examples(speakers=3), np.random.default_rng(1)
    rows, changes = random.integers(len(examples), size=50), random.normal(size=(50, 48))
    blocks = torch.tensor(changes).float().view(50, 2, 24)
    examples = replace(examples, degraded=Degraded(blocks, rows, 0.5, blocks[:0]))
    seen, kept = examples.take(np.flatnonzero(examples.groups < 2)), changes[examples.groups[rows] < 2]
    values = seen.embeddings.numpy()
    means = np.stack([values[seen.labels == each].mean(0) for each in range(seen.classes)])
    residuals = values - means[seen.labels]
    covariance = (residuals.T @ residuals + 0.5 * kept.T @ kept) / len(seen) + values.var(0).mean() * np.eye(
        48
    )
    expected = np.linalg.solve(covariance, (means - values.mean(0)).T).T
    summed = of_speakers(examples, [0, 1]).prototypes(1, torch.ones(2, 24))
    direct = Prototypes.fit(seen.embeddings, seen.members, variation=seen.disregarded()[None])
    for found in (summed, direct):
        np.testing.assert_allclose(found.directions, expected, atol=1e-4)


def test_a_held_out_fold_leaves_no_trace_however_wild(make_examples):
    tame = make_examples()
    wild = replace(
        tame, blocks=torch.where(torch.from_numpy(tame.groups == 5)[:, None, None], 1e15, tame.blocks)
    )
    first, second = (of_speakers(each, range(5)).prototypes(1, torch.ones(2, 24)) for each in (tame, wild))
    assert torch.equal(first.directions, second.directions)


@pytest.mark.parametrize("method", ["prototypical", "siamese"])
def test_clips_get_the_same_scores_whole_and_in_pieces(make_examples, method):
    head = Head.fit(MethodSpec.parse(method), make_examples(), Choice((1,)), TrainingOptions(steps=1), True)
    blocks = make_examples(takes=30, seed=1).blocks
    for whole, pieces in zip(head.score(blocks), head.score(iter(blocks.split(97))), strict=True):
        np.testing.assert_allclose(whole, pieces, atol=1e-4)
