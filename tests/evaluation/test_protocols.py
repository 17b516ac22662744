"""Who is tested, who is trained on, and what may then be claimed: on simulated speakers."""

import numpy as np
import pandas as pd
import pytest

import protovox
from protovox import InputError

OTHERS = [f"new {number}" for number in range(30)]


def only(result):
    return result.candidates[0]


@pytest.fixture(scope="module")
def scarce(simulate):
    """Few real clips for so many useless features, and a candidate set that really helps."""
    rng, sets = np.random.default_rng(0), (simulate("ABCDEFGHIJKL", takes=2), simulate(OTHERS, takes=6))
    return [each.assign(vector=[np.append(x, rng.normal(size=1500)) for x in each.vector]) for each in sets]


def test_a_gain_counts_only_if_the_generator_is_known_not_to_have_seen_the_tested_speakers(scarce):
    real, new = scarce
    unknown = only(protovox.evaluate(real, new)).plausibility
    assert (unknown.gain.low > 0, unknown.effect) == (True, "unclear")
    assert "--trained-on" in unknown.next_steps[0]
    assert only(protovox.evaluate(real, new, trained_on="none")).plausibility.effect == "helps"
    assert only(protovox.evaluate(real, new.assign(trained_on="none"))).plausibility.effect == "helps"
    augmented_output = new.assign(trained_on="none", source="some/generator.wav")
    assert only(protovox.evaluate(real, augmented_output)).plausibility.effect == "unclear"
    assert (
        only(protovox.evaluate(real, new, trained_on=list("ABCDEFGHIJKL"))).plausibility.effect == "unclear"
    )


def test_speakers_that_the_generator_saw_are_not_tested(simulate):
    real, new = simulate("ABCDEF"), simulate("XYZ")
    for result in (
        protovox.evaluate(real, new, trained_on="A,B"),
        protovox.evaluate(real, new.assign(trained_on="A;B")),
    ):
        assert only(result).plausibility.tested_speakers == list("CDEF")
    with pytest.raises(InputError, match='"Q"'):
        protovox.evaluate(real, new, trained_on="A,Q")


def test_only_a_test_splits_own_speakers_are_tested(simulate):
    real = simulate("ABCDEF")
    real["split"] = np.where(real.speaker.isin(["E", "F"]) | (real.sentence == "0"), "test", "train")
    found = only(protovox.evaluate(real, simulate("XYZ"))).plausibility
    assert (found.protocol, found.tested_speakers) == ("test_split", ["E", "F"])


@pytest.mark.parametrize("told_by", ["speaker", "voice", "voice under another name"])
def test_a_candidate_stays_out_while_its_speaker_is_tested(simulate, told_by):
    real, takes = simulate("ABCD"), simulate("ABCD", seed=1)
    names = {"speaker": takes.speaker, "voice": "", "voice under another name": "clone " + takes.speaker}
    result = protovox.evaluate(real, takes.assign(speaker=names[told_by]))
    for fold in result.folds[0]:
        assert np.isin(takes.speaker[fold.candidates], real.speaker[fold.test]).mean() < 0.02
        assert len(fold.candidates) > 0.7 * len(takes)
    assert only(result).findings == []


def test_exact_copies_gain_nothing_at_any_size(simulate):
    real = simulate("ABCDE", apart=0.3)
    found = only(protovox.evaluate(real, real.drop(columns="speaker")))
    assert [(at.real_per_class, at.gain.value) for at in found.plausibility.by_size] == [
        (5, 0),
        (10, 0),
        (None, 0),
    ]
    assert [finding.code for finding in found.findings] == ["copied"]


def test_an_imitated_sentence_is_kept_out_of_the_prototypes(simulate):
    """Only the sentence and speaker tell a clip's class here, so a leak would score far above chance."""
    rng = np.random.default_rng(0)
    real = simulate("ABC", takes=10, apart=0).assign(vector=list(rng.normal(size=(90, 400))))
    imitation = real.assign(vector=[vector + rng.normal(0, 0.5, 400) for vector in real.vector])
    found = only(protovox.evaluate(real, imitation))
    assert found.yardstick == "same_speakers"
    assert found.similarity.f1.value < 0.55
    assert "off_label" in found.undecided


def test_voice_match_tells_the_intended_voice_from_another(simulate):
    real, takes = simulate("ABCD"), simulate("ABCD", seed=1)
    wrong = takes.assign(speaker=takes.speaker.map(dict(zip("ABCD", "BCDA", strict=True))))
    right, swapped = (
        each.similarity.voice_match.rate.value for each in protovox.evaluate(real, [takes, wrong]).candidates
    )
    assert right > 0.95
    assert swapped < 0.05


def test_removing_the_offset_rescues_a_shifted_set_but_not_wrong_labels(simulate):
    real, new = simulate("ABCDEF"), simulate("WXYZ")
    towards_a = np.mean(list(real.vector[real.label == "a"]), 0) - np.mean(list(real.vector), 0)
    shifted = new.assign(vector=[vector + 4 * towards_a for vector in new.vector])
    rotated = new.assign(label=new.label.map({"a": "b", "b": "c", "c": "a"}))
    shifted, rotated = protovox.evaluate(real, [shifted, rotated]).candidates
    assert shifted.similarity.f1.value < 0.4 < 0.85 < shifted.similarity.f1_without_offset.value
    assert [finding.code for finding in shifted.findings] == ["unlike_real", "off_label"]
    assert rotated.similarity.f1_without_offset.value < 0.2


def test_comparisons_call_only_clear_differences(simulate):
    real, new = simulate("ABCDEF"), simulate("UVWXYZ")
    shuffled = new.assign(label=np.random.default_rng(0).permutation(new.label))
    sets = {"good": new, "also good": simulate("UVWXYZ", seed=1), "shuffled": shuffled}
    verdicts = [each.verdict for each in protovox.evaluate(real, sets).comparisons if each.measure == "f1"]
    assert verdicts == ["too close to call", "better", "better"]


def test_without_a_speaker_column_real_clips_are_folded_by_voice(simulate):
    real = simulate("ABCDEF")
    result = protovox.evaluate(real.drop(columns="speaker"), simulate("XYZ"))
    assert result.real.folds == "voice"
    for fold in result.folds[0]:
        assert real.speaker[fold.test].value_counts(normalize=True).max() > 0.9
        assert real.speaker[fold.test].value_counts().max() >= 22


def test_one_voice_under_many_names_is_collapsed_but_one_named_voice_is_not(simulate):
    real, voice = simulate("ABCDEF"), simulate("X", takes=32)
    claimed, honest = protovox.evaluate(
        real, [voice.assign(speaker=np.resize(list("WXYZ"), 96)), voice]
    ).candidates
    assert [finding.code for finding in claimed.findings] == ["collapsed"]
    assert honest.findings == []


@pytest.mark.parametrize("seed", range(12))
def test_any_small_ragged_input_gives_a_sound_report_or_a_message(simulate, seed):
    rng = np.random.default_rng(seed)
    real = simulate("ABCDE"[: rng.integers(1, 6)], takes=5).sample(
        frac=rng.uniform(0.6, 1), random_state=seed
    )
    new = simulate(rng.choice(list("ABXY"), rng.integers(1, 4), replace=False), seed=1)
    new = new.sample(rng.choice([1, 2, 7]), random_state=seed)
    real, new = (
        each.drop(columns=[c for c in ("speaker", "sentence") if rng.random() < 0.4]) for each in (real, new)
    )
    if real.label.value_counts().min() < 3:
        with pytest.raises(InputError, match="needs 3"):
            protovox.evaluate(real, new)
        return
    result = protovox.evaluate(real, new)
    assert "off_label" in only(result).undecided + [finding.code for finding in only(result).findings]
    assert np.isfinite(result.clips[["probability", "score", "prototype_distance"]]).all(axis=None)
    flat = pd.json_normalize(result.report["candidates"]).iloc[0]
    for key in flat.index[flat.index.str.endswith(".low") & flat.notna()]:
        assert flat[key] <= flat[key[:-3] + "value"] <= flat[key[:-3] + "high"]
