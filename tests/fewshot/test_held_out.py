from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import norm

from protovox.fewshot.adaptation import Adapter, Declined
from protovox.fewshot.head import Choice
from protovox.fewshot.held_out import cross_validate
from protovox.fewshot.methods.registry import MethodSpec
from protovox.fewshot.network import TrainingOptions
from protovox.fewshot.selection import candidates
from protovox.fewshot.verification import Threshold


def fit(examples):
    blocks = examples.blocks.shape[1]
    choices = candidates(Choice(tuple(range(blocks))), [0.25, 1, 4], blocks)
    return cross_validate(
        MethodSpec.parse("prototypical"), examples, choices, TrainingOptions(), standardise=False
    )


def halves(examples, speakers):
    return (
        examples.take(np.flatnonzero(mask))
        for mask in (examples.groups < speakers, examples.groups >= speakers)
    )


def test_selection_finds_the_telling_layer_but_only_with_enough_clips(make_examples):
    assert fit(make_examples(blocks=4, telling=[2], takes=8))[0].choice.blocks == (2,)
    assert fit(make_examples(blocks=4, telling=[2], takes=2))[0].choice == Choice((0, 1, 2, 3))


def test_choosing_among_many_does_not_inflate_the_expected_score(make_examples):
    scores = [fit(make_examples(blocks=4, width=8, gap=0, seed=seed))[1].uar.value for seed in range(12)]
    assert np.mean(scores) == pytest.approx(0.25, abs=0.03)


def test_expected_score_probabilities_and_typicality_hold_for_new_speakers(make_examples):
    known, new = halves(make_examples(speakers=90, gap=0.3), 15)
    head, validation = fit(known)
    logits, typicality = validation.calibrate(*head.score(new.blocks))
    accuracy = np.mean(logits.argmax(1) == new.labels)
    assert 0.5 < validation.uar.low < accuracy < validation.uar.high < 0.95
    assert softmax(logits, 1).max(1).mean() == pytest.approx(accuracy, abs=0.06)
    assert np.mean(typicality < 0.1) == pytest.approx(0.1, abs=0.05)


def test_an_untaught_class_and_alien_vectors_are_atypical(make_examples):
    known, new = halves(make_examples(classes=5, speakers=12, gap=1.0), 8)
    head, validation = fit(replace(known.take(np.flatnonzero(known.labels < 4)), classes=4))
    typicality = validation.calibrate(*head.score(new.blocks))[1]
    assert np.mean(typicality[new.labels == 4] < 0.05) > 0.8
    assert validation.calibrate(*head.score(3 * new.blocks))[1].max() == 0


def test_adapting_helps_biased_speakers_and_declines_where_it_would_harm(make_examples):
    known, new = halves(make_examples(speakers=40, takes=10, width=6, bias=1.0, gap=0.8), 20)
    head, validation = fit(known)
    logits, adapter = validation.calibrate(*head.score(new.blocks))[0], Adapter.fit(validation.held)

    def gain(rows):
        adapted, declined = adapter.of_speakers(logits[rows], new.groups[rows])
        return np.mean(adapted.argmax(1) == new.labels[rows]) - np.mean(
            logits[rows].argmax(1) == new.labels[rows]
        ), declined

    assert gain(new.labels >= 0)[0] > 0.04
    change, declined = gain(new.labels == 1)
    assert change > -0.02
    assert list(declined.values()).count("the clips are mostly of one class") >= 18
    with pytest.raises(Declined, match="fewer than 8"):
        adapter(logits[:7])


def test_adapting_is_declined_when_the_label_belongs_to_the_speaker(make_examples):
    examples = make_examples(classes=2, speakers=10, takes=10)
    _, validation = fit(examples.take(np.flatnonzero(examples.labels == examples.groups % 2)))
    with pytest.raises(Declined, match="subtract the label"):
        Adapter.fit(validation.held)


def test_threshold_of_two_normal_distributions_has_their_known_error_and_odds():
    random = np.random.default_rng(0)
    first, second = random.integers(10, size=(2, 40_000))
    threshold = Threshold.fit(random.normal(size=40_000) + 2 * (first == second), first, second)
    assert threshold.score == pytest.approx(1, abs=0.05)
    assert threshold.error.value == pytest.approx(norm.cdf(-1), abs=0.01)
    assert threshold.probability(2) == pytest.approx(1 / (1 + np.exp(-2)), abs=0.02)
