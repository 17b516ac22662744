"""What an evaluation concludes, and each pair of sets, in sentences."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from protovox.evaluation.findings import all_checks
from protovox.evaluation.report.score_table import Column, ranked
from protovox.evaluation.results import Assessment, Comparison, SetResult, Verdict
from protovox.text import joined

_ALL_PAIRS = 10  # with more sets than this, the page compares each only with the best and with the next


@dataclass(frozen=True)
class Pair:
    """Two sets, the better ranked first, with their comparisons on every score."""

    first: str
    second: str
    comparisons: list[Comparison]
    tested: str  # the answer for the voices that were tested
    new_speakers: str  # whether that would hold for other voices


def pairs(assessment: Assessment, columns: Sequence[Column]) -> list[Pair]:
    """Gather the comparisons by pair of sets, in the order of the ranking."""
    titles = {column.score.name: column.score.in_sentence for column in columns}
    by_pair: dict[frozenset[str], list[Comparison]] = {}
    for each in assessment.comparisons:
        by_pair.setdefault(frozenset((each.first, each.second)), []).append(each)
    return [
        _pair(first, second, found, titles)
        for (a, first), (b, second) in combinations(enumerate(assessment.ranking), 2)
        if (len(assessment.ranking) <= _ALL_PAIRS or a in (0, b - 1))
        and (found := by_pair.get(frozenset((first, second))))
    ]


def conclusion(assessment: Assessment, compared: Sequence[Pair]) -> tuple[str, str]:
    """Return the page's opening: the main sentence, and what follows it."""
    best, *others = ranked(assessment)
    if not others:
        main, stop, rest = best.verdict.partition(". ")
        return main + stop.strip(), rest
    main = f"{best.name} ranks first, and no fault was found in it as a whole"
    if best.findings:
        main = f"{best.name} ranks first, but {_faults(best)}"
    elif best.undecided:
        main += ", though not every check could be settled"
    sentences = []
    if len(others[0].findings) <= len(best.findings):  # so the findings alone do not put the best first
        names = best.name, others[0].name
        sentences += [pair.tested for pair in compared if (pair.first, pair.second) == names]
    if len(faulty := [result for result in others if result.findings]) == 1:
        sentences.append(f"{faulty[0].name} {_faults(faulty[0])}.")
    elif faulty:
        some = f"The other {len(faulty)}" if len(faulty) == len(others) else f"{len(faulty)} of the other"
        sentences.append(f"{some} sets have faults{' too' * bool(best.findings)}.")
    return f"{main}.", " ".join(sentences)


def _faults(result: SetResult) -> str:
    return joined([all_checks()[finding.code].fault for finding in result.findings])


def _pair(first: str, second: str, comparisons: list[Comparison], titles: dict[str, str]) -> Pair:
    def winner(each: Comparison, verdict: Verdict | None) -> str | None:
        return {"better": each.first, "worse": each.second}.get(verdict or "")

    def on(some: list[Comparison]) -> str:
        return joined([titles.get(each.measure, each.measure) for each in some])

    clauses = [
        f"{name} beats {other} on {on(won)}"
        for name, other in ((first, second), (second, first))
        if (won := [each for each in comparisons if winner(each, each.verdict) == name])
    ]
    if not clauses:
        tested = f"{first} and {second} are too close to call on {on(comparisons)}."
        return Pair(first, second, comparisons, tested, "")
    clear = [each for each in comparisons if winner(each, each.verdict)]
    holding = [each for each in clear if each.new_speakers_verdict == each.verdict]
    if len(holding) == len(clear):
        general = "That should also hold for new speakers."
    elif holding:
        general = f"For new speakers, that is shown only on {on(holding)}."
    elif any(each.new_speakers_verdict for each in clear):
        general = "The speakers are too few, or differ too much, to say so of new ones."
    else:
        general = clear[0].new_speakers.reason or ""
    return Pair(first, second, comparisons, f"For the voices tested, {', but '.join(clauses)}.", general)
