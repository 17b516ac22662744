"""The table of scores, which the page, the notebook, the figures and the files for a paper all show."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from protovox.evaluation.results import Assessment, SetResult
from protovox.html.charts import Axis, axis
from protovox.html.page import number
from protovox.stats.intervals import Estimate
from protovox.terminal import known

_ONE = Estimate(1.0)  # what real speech scores by definition


@dataclass(frozen=True)
class Score:
    """How one kind of score is named and shown."""

    name: str  # as a comparison's `measure`
    title: str
    meaning: str
    better: int = 0  # 1 if higher is better, -1 if lower is, and 0 if it should be near that of real speech
    span: tuple[float, float] = (0, 1)  # that an axis covers at least
    digits: int = 2
    signed: bool = False  # whether it is a change, and so is read against 0
    short: str = ""  # the heading on a phone, if the title is too long


FAULTS = Score(
    "faults", "Faulty clips", "The share of clips with a fault of their own.", -1, (0, 0.1), short="Faulty"
)
WER = Score("wer", "WER", "The word error rate of a speech recogniser.", -1, (0, 0.1), 3)
CER = Score("cer", "CER", "The character error rate of a speech recogniser.", -1, (0, 0.05), 3)
VOICE = Score(
    "voice", "Speaker similarity", "The cosine with the voice that a clip should have.", 1, short="Voice"
)
UAR = Score("uar", "UAR", "The unweighted average recall of the labels, by prototypes of real speech.", 1)
F1 = Score("f1", "F1", "The macro F1 with which prototypes of real speech recognise the labels.", 1)
NOVELTY = Score(
    "novelty", "Novelty", "The distance from real clips: low for copies, high for noise.", 0, (0.5, 1.5)
)
SPREAD = Score("spread", "Spread", "The variety of the clips: low if they are all alike.", 0, (0.5, 1.5))
GAIN = Score(
    "gain",
    "Training gain",
    "The change in F1 on real speech from also training on the set.",
    1,
    (-0.05, 0.05),
    signed=True,
    short="Gain",
)


@dataclass(frozen=True)
class Cell:
    """A set's score, and what held-out real speech gets under the same conditions."""

    own: Estimate
    real: Estimate | None


@dataclass(frozen=True)
class Column:
    """One score of every set that has it."""

    score: Score
    cells: dict[str, Cell]  # by the set's name
    real: Estimate | None  # for the row of real speech: the baseline that most sets have
    main: bool  # whether the page opens with it

    @property
    def axis(self) -> Axis:
        """An axis that holds the whole column."""
        return axis([*(cell.own for cell in self.cells.values()), self.real], *self.score.span)

    def mark(self, name: str) -> float | None:
        """Return the value that a set's score is read against."""
        real = self.cells[name].real
        return 0 if self.score.signed else real.value if real else None

    def other_baseline(self, name: str) -> Estimate | None:
        """Return a set's own baseline, if that is not the one in the row of real speech."""
        real = self.cells[name].real if name in self.cells else None
        return real if real and self.real and self.value(real) != self.value(self.real) else None

    def value(self, estimate: Estimate) -> str:
        """Write a value with this score's precision."""
        return number(estimate.value, self.score.signed, self.score.digits)

    def ends(self, estimate: Estimate) -> list[str]:
        """Write both ends of an interval, or neither."""
        ends = estimate.low, estimate.high
        return [self.value(Estimate(end)) for end in ends] if all(map(known, ends)) else []


def ranked(assessment: Assessment) -> list[SetResult]:
    """Return the sets, the best first."""
    return sorted(assessment.candidates, key=lambda result: assessment.ranking.index(result.name))


def score_table(assessment: Assessment) -> list[Column]:
    """Return a column for each score that some set has."""
    results = ranked(assessment)
    cells: dict[Score, dict[str, Cell]] = {}
    for row in zip(*map(_cells, results), strict=True):
        for result, (score, own, real) in zip(results, row, strict=True):
            if own is not None:
                baseline = real if real and known(real.value) else None
                cells.setdefault(score, {})[result.name] = Cell(own, baseline)
    leading = {result.words.lead for result in results if result.words}
    aside = {UAR, *(rate for rate in (WER, CER) if rate.name not in leading)}
    return [Column(score, each, _commonest(each), score not in aside) for score, each in cells.items()]


def _cells(result: SetResult) -> Iterator[tuple[Score, Estimate | None, Estimate | None]]:
    """Yield every score in the order of the columns, with the set's value and that of real speech."""

    def of(
        score: Score, part: object, own: str, real: str = ""
    ) -> tuple[Score, Estimate | None, Estimate | None]:
        return score, getattr(part, own) if part else None, getattr(part, real) if part and real else None

    yield of(FAULTS, result.faults, "share", "real_share")
    yield of(WER, result.words, "wer", "real_wer")
    yield of(CER, result.words, "cer", "real_cer")
    yield of(VOICE, result.voice, "similarity", "real_similarity")
    yield of(UAR, result.similarity, "uar", "real_uar")
    yield of(F1, result.similarity, "f1", "real_f1")
    yield NOVELTY, result.diversity.novelty, _ONE
    yield SPREAD, result.diversity.spread, _ONE
    yield of(GAIN, result.plausibility, "gain")


def _commonest(cells: dict[str, Cell]) -> Estimate | None:
    baselines = Counter(cell.real for cell in cells.values() if cell.real)
    return baselines.most_common(1)[0][0] if baselines else None
