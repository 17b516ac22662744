from dataclasses import replace

from protovox.evaluation.report.conclusion import conclusion, pairs
from protovox.evaluation.report.score_table import caveats, score_table
from protovox.evaluation.results import Comparison, Finding
from protovox.stats.intervals import Estimate


def with_findings(evaluation, *codes):
    """The evaluation with a set "a", "b" and so on for each code, which is that of its finding or None."""
    results = [
        replace(
            evaluation.candidates[0],
            name=name,
            undecided=[],
            findings=[Finding(code, [], "", "", [])] * bool(code),
        )
        for name, code in zip("abc", codes, strict=False)
    ]
    return replace(evaluation, candidates=results, ranking=[each.name for each in results], comparisons=[])


def b_against_a(measure, verdict, for_new_speakers):
    return Comparison("b", "a", measure, Estimate(0), 0, verdict, None, Estimate(0), for_new_speakers, "")


def test_a_pair_is_summed_up_for_the_tested_voices_and_apart_from_that_for_new_ones(odd):
    comparisons = [
        b_against_a("f1", "worse", "worse"),
        b_against_a("uar", "too close to call", "too close to call"),
        b_against_a("gain", "better", "too close to call"),
    ]
    evaluation = replace(with_findings(odd, None, None), comparisons=comparisons)
    (pair,) = pairs(evaluation, score_table(evaluation))
    assert pair.tested == "For the voices tested, a beats b on F1, but b beats a on training gain."
    assert pair.new_speakers == "For new speakers, that is shown only on F1."
    assert conclusion(evaluation, [pair])[1] == pair.tested


def test_the_conclusion_names_a_fault_of_the_best_set_and_claims_none_of_a_sound_one(odd):
    assert conclusion(with_findings(odd, "missing_class", None, "copied"), []) == (
        "a ranks first, but lacks some classes.",
        "c copies real clips.",
    )


def test_a_high_novelty_has_a_caveat_only_in_a_set_that_is_unlike_real_speech(odd):
    (result,) = odd.candidates
    novel = replace(result, diversity=replace(result.diversity, novelty=Estimate(1.5, 1.4, 1.6)))
    evaluation = with_findings(replace(odd, candidates=[novel]), None, "unlike_real")
    (caveat,) = (each for each in caveats(score_table(evaluation)) if each.startswith("Novelty"))
    assert caveat.startswith("Novelty of b: ") and "no merit" in caveat


def test_real_speech_is_the_whole_corpus_where_the_sets_have_baselines_of_their_own(odd):
    evaluation = with_findings(odd, None, None, None)
    results = [
        replace(each, similarity=replace(each.similarity, real_uar=Estimate(uar)))
        for each, uar in zip(evaluation.candidates, (0.11, 0.11, 0.22), strict=True)
    ]
    (column,) = (
        each for each in score_table(replace(evaluation, candidates=results)) if each.score.name == "uar"
    )
    assert (column.real, column.other_baseline("a")) == (odd.real.uar, Estimate(0.11))
