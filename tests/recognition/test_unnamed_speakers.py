"""Voice groups can put one person on both sides of a test, so nothing may claim to hold for new speakers."""

import re

import numpy as np
import pytest

import protovox

CLAIM = re.compile(r"new (speaker|voice)|speaker-independent|share no|clips a speaker|\d+ (speaker|voice)s")


def flat(result):
    return " ".join(repr(result).split())


@pytest.fixture(scope="module")
def unnamed(digits):
    return digits.drop(columns="speaker")


def test_only_named_speakers_give_a_claim_about_new_speakers(model):
    assert CLAIM.search(flat(model))
    assert model.expected.reason is None


@pytest.mark.parametrize("gaps", ["all", "some"])
def test_a_model_says_what_its_uar_holds_for_also_once_saved_or_grown(digits, gaps, tmp_path):
    named = (digits["speaker"] < "n") & (gaps == "some")
    corpus = digits.assign(speaker=digits["speaker"].where(named, ""))
    model = protovox.fit(corpus, adapt_speaker=True, augment=False, out=tmp_path)
    assert model.groups.unit == "voice"
    for each in (model, protovox.load_model(tmp_path)):
        assert "held-out clips of the corpus's own speakers" in flat(each)
        assert flat(each).count("much too high") == each.expected.reason.count("much too high") == 1
        assert not CLAIM.search(flat(each))
    grown = protovox.add(model, corpus.head(4))
    assert "says nothing about other voices" in flat(grown)
    assert "says nothing about other voices" in grown.expected.reason


def test_benchmark_and_split_make_no_claim(unnamed, tmp_path):
    scores = protovox.benchmark(
        unnamed, method="prototypical", shots=1, episodes=5, augment=False, out=tmp_path
    )
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    for text in (flat(scores), page, flat(protovox.split(unnamed, folds=2))):
        assert "much too high" in text
        assert not CLAIM.search(text)


def test_the_estimator_claims_nothing_without_groups(vectors):
    X, y, speakers = np.stack(vectors["vector"]), vectors["label"], vectors["speaker"]
    assert "nothing about other voices" in protovox.FewShotClassifier().fit(X, y).model_.expected.reason
    assert protovox.FewShotClassifier().fit(X, y, groups=speakers).model_.expected.reason is None
