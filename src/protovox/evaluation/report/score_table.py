"""The table of scores, which the page, the notebook, the figures and the files for a paper all show."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from protovox.evaluation.checks.unlike_real import CHECK as UNLIKE_REAL
from protovox.evaluation.results import Assessment, SetResult
from protovox.evaluation.scores.columns import MEASURE_PREFIX
from protovox.html.charts import Axis, axis
from protovox.html.page import number
from protovox.stats.intervals import Estimate
from protovox.terminal import known
from protovox.text import joined

_ONE = Estimate(1.0)  # what real speech scores by definition
_PREDICTED = "rating_partly_predicted"


@dataclass(frozen=True)
class Score:
    """How one kind of score is named and shown."""

    name: str  # as a comparison's `measure`
    title: str
    meaning: str
    better: int = 0  # 1 if higher is better, -1 if lower is, and 0 if it should be near that of real speech
    span: tuple[float, float] | None = (0, 1)  # that an axis covers at least; None if the scale is unknown
    digits: int = 2
    signed: bool = False  # whether it is a change, and so is read against 0
    short: str = ""  # the heading on a phone, if the title is too long

    @property
    def in_sentence(self) -> str:
        """The title as it stands within a sentence. Abbreviations and users' names keep their capitals."""
        return self.title.lower() if self in _READERS and not self.title.isupper() else self.title


FAULTS = Score(
    "faults", "Faulty clips", "The share of clips with a fault of their own.", -1, (0, 0.1), short="Faulty"
)
WER = Score("wer", "WER", "The word error rate of a speech recogniser.", -1, (0, 0.1), 3)
CER = Score("cer", "CER", "The character error rate of a speech recogniser.", -1, (0, 0.05), 3)
VOICE = Score(
    "voice", "Speaker similarity", "The cosine with the voice that a clip should have.", 1, short="Voice"
)
REALISM = Score(
    "realism",
    "Realism",
    "How well frames of real speech explain the clips' frames. It is no MOS, and above 1 is no better.",
    0,
    (0.9, 1),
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
    caveat: str = ""  # why the score should not be taken at face value


Reader = Callable[[SetResult], Cell | None]


@dataclass(frozen=True)
class Column:
    """One score of every set that has it."""

    score: Score
    cells: dict[str, Cell]  # by the set's name
    real: Estimate | None  # for the row of real speech; a set may have a baseline of its own
    main: bool  # whether the page opens with it

    @property
    def axis(self) -> Axis:
        """An axis that holds the whole column."""
        scores = [score for cell in self.cells.values() for score in (cell.own, cell.real)]
        some, margin = next(iter(self.cells.values())).own.value or 0, 10**-self.score.digits
        return axis(scores, *self.score.span or (some - margin, some + margin))

    @property
    def real_is_defined(self) -> bool:
        """Tell whether real speech has its score by definition, and not by measurement."""
        return self.real is _ONE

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
    leading = {result.words.lead for result in results if result.words}
    aside = {UAR.name, _PREDICTED, *({WER.name, CER.name} - leading)}
    overall, columns = {F1: assessment.real.f1, UAR: assessment.real.uar}, []
    for score, read in [*_READERS.items(), *_users_scores(results)]:
        if cells := {result.name: cell for result in results if (cell := read(result))}:
            real = common_baseline([cell.real for cell in cells.values()], overall.get(score))
            columns.append(Column(score, cells, real, score.name not in aside))
    return columns


def caveats(columns: Sequence[Column]) -> list[str]:
    """Say once what to bear in mind about the scores that have a caveat."""
    concerned: dict[tuple[str, str], list[str]] = {}
    for column in columns:
        for name, cell in column.cells.items():
            if cell.caveat:
                concerned.setdefault((column.score.title, cell.caveat), []).append(name)
    return [f"{title} of {joined(names)}: {caveat}" for (title, caveat), names in concerned.items()]


def _cell(own: Estimate, real: Estimate | None = None) -> Cell | None:
    """Pair a score with its baseline. A reason that comes with a whole interval is a caveat."""
    if not known(own.value):
        return None
    return Cell(own, real if real and known(real.value) else None, own.reason or "" if known(own.low) else "")


def _novelty(result: SetResult) -> Cell | None:
    novelty = result.diversity.novelty
    if (novelty.value or 0) > 1 and any(finding.code == UNLIKE_REAL.code for finding in result.findings):
        return Cell(novelty, _ONE, "A high value is no merit in a set that is unlike real speech.")
    return Cell(novelty, _ONE)  # even without a value, so that the table always has a column


_READERS: dict[Score, Reader] = {  # in the order of the columns
    FAULTS: lambda r: _cell(r.faults.share, r.faults.real_share) if r.faults else None,
    WER: lambda r: _cell(r.words.wer, r.words.real_wer) if r.words else None,
    CER: lambda r: _cell(r.words.cer, r.words.real_cer) if r.words else None,
    VOICE: lambda r: _cell(r.voice.similarity, r.voice.real_similarity) if r.voice else None,
    REALISM: lambda r: _cell(r.realism.score, _ONE),
    UAR: lambda r: _cell(r.similarity.uar, r.similarity.real_uar) if r.similarity else None,
    F1: lambda r: _cell(r.similarity.f1, r.similarity.real_f1) if r.similarity else None,
    NOVELTY: _novelty,
    SPREAD: lambda r: _cell(r.diversity.spread, _ONE),
    GAIN: lambda r: _cell(r.plausibility.gain) if r.plausibility else None,
}


def _users_scores(results: Sequence[SetResult]) -> Iterator[tuple[Score, Reader]]:
    """Yield the scores that come from the user's own columns: other tools', and listeners' ratings."""
    for name, first in results[0].scores.items():
        sizes = [abs(result.scores[name].mean.value or 0) for result in results]
        digits = 2 if max(sizes) >= 0.2 or not any(sizes) else 2 - math.floor(math.log10(max(sizes)))
        meaning = "The mean of this column of yours."
        score = Score(MEASURE_PREFIX + name, name, meaning, -1 if first.lower_is_better else 1, None, digits)
        yield score, partial(_other_tool, name)
    for column in {result.ratings.column for result in results if result.ratings}:
        yield (
            Score("rating", column, "Your listeners' mean rating, of the rated clips alone.", 1, None),
            lambda r: _cell(r.ratings.rated_mean) if r.ratings else None,
        )
        if any(result.ratings and result.ratings.predicted_clips for result in results):
            meaning = "The mean of all clips, with predictions for those that nobody rated."
            yield (
                Score(_PREDICTED, f"{column}, partly predicted", meaning, 1, None),
                lambda r: _cell(r.ratings.partly_predicted_mean) if r.ratings else None,
            )


def _other_tool(name: str, result: SetResult) -> Cell | None:
    return _cell(result.scores[name].mean, result.scores[name].real_mean)


def common_baseline(of_sets: Sequence[Estimate | None], overall: Estimate | None) -> Estimate | None:
    """Return the baseline that the sets share, or else the whole real corpus's, or else the commonest."""
    baselines = Counter(filter(None, of_sets))
    if len(baselines) > 1 and overall and known(overall.value):
        return overall
    return baselines.most_common(1)[0][0] if baselines else None
