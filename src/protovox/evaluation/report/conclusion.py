"""What an evaluation concludes, and each pair of sets, in sentences."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from protovox.evaluation.report.score_table import Column, ranked
from protovox.evaluation.results import Assessment, Comparison, Verdict
from protovox.text import counted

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
    titles = {column.score.name: in_sentence(column.score.title) for column in columns}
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
    """Return the page's opening: the main sentence, and what qualifies it."""
    best, *others = ranked(assessment)
    if not others:
        main, stop, rest = best.verdict.partition(". ")
        return main + stop.strip(), rest
    faulty = sum(bool(result.findings) for result in others)
    main = f"{best.name} ranks first of {len(others) + 1} sets"
    if best.findings:
        return f"Every set has a fault, and {main}.", ""
    doubt = ", though not every check could be settled" if best.undecided else ""
    main += f", and no fault was found in it as a whole{doubt}."
    if not others[0].findings:  # so only the scores put the best first
        lead = [pair.tested for pair in compared if pair.first == best.name and pair.second == others[0].name]
        return main, " ".join([*lead, f"{counted(faulty, 'set')} {_has(faulty)} faults." * bool(faulty)])
    return main, f"{others[0].name} has faults." if faulty == 1 else f"The other {faulty} have faults."


def in_sentence(title: str) -> str:
    """Write a heading as it stands within a sentence. Abbreviations keep their capitals."""
    return title[0].lower() + title[1:] if title[1:2].islower() else title


def joined(parts: Sequence[str], word: str = "and") -> str:
    """List things as a sentence does."""
    return f"{', '.join(parts[:-1])} {word} {parts[-1]}" if len(parts) > 1 else "".join(parts)


def _has(count: int) -> str:
    return "has" if count == 1 else "have"


def _pair(first: str, second: str, comparisons: list[Comparison], titles: dict[str, str]) -> Pair:
    def winner(each: Comparison, verdict: Verdict | None) -> str | None:
        return {"better": each.first, "worse": each.second}.get(verdict or "")

    def on(some: list[Comparison], word: str = "and") -> str:
        return joined([titles.get(each.measure, each.measure) for each in some], word)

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
