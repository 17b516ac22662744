"""The study's figures, from each model's answers."""

from collections.abc import Mapping, Sequence

import numpy as np

from protovox.fewshot.held_out import uar_estimate
from protovox.stats.intervals import Sampled, jackknife
from protovox.stats.scores import Codes, Floats, confusion, divide, encode, sum_by
from protovox.studies.roger.models import Outcome
from protovox.studies.roger.plan import PUBLISHED, Run
from protovox.studies.roger.report import Cell, Lesson
from protovox.studies.roger.split import Split


def cell(run: Run, outcome: Outcome, sides: Split) -> Cell:
    labels, groups = sides.labels[sides.test], sides.groups[sides.test]
    return Cell(
        run.method,
        run.shots,
        run.queries or None,
        _mean(outcome.predicted == labels, groups).share(len(labels)),
        uar_estimate(groups, labels, outcome.predicted),
        PUBLISHED[run],
        outcome.parameters,
        outcome.training_s,
        outcome.testing_s,
        confusion(labels, outcome.predicted, len(sides.classes)).astype(int).tolist(),
    )


def lesson(pairs: Sequence[tuple[Run, Run]], outcomes: Mapping[Run, Outcome], sides: Split) -> Lesson:
    """What following a lesson gains, with an interval over both the test speakers and the repeats."""
    labels, groups = sides.labels[sides.test], sides.groups[sides.test]
    predicted = np.array([[outcomes[run].predicted for run in pair] for pair in pairs])
    followed, ignored = (predicted == labels).astype(float).swapaxes(0, 1)  # each (repeats, clips)
    gains, ablated = followed - ignored, pairs[0][1]
    over_speakers = _mean(gains.mean(0), groups)
    over_repeats = _mean(gains.mean(1), np.arange(len(pairs)), "repeats")
    gain = Sampled(over_speakers.value, {**over_speakers.samples, **over_repeats.samples}).estimate(limit=1)
    verdict = "helps" if (gain.low or 0) > 0 else "harms" if (gain.high or 0) < 0 else "unclear"
    recalls = [
        np.mean([uar_estimate(groups, labels, each).value or 0.0 for each in side])
        for side in predicted.swapaxes(0, 1)
    ]
    means = float(followed.mean()), float(ignored.mean())
    return Lesson(ablated.without, ablated.method, *means, gain, verdict, float(recalls[0] - recalls[1]))


def _mean(values: Floats, units: Codes, sample: str = "speakers") -> Sampled:
    parts = sum_by(encode(units), np.stack([values, np.ones(len(values))], axis=1))
    return jackknife(np.arange(len(parts)), parts, lambda sums: divide(sums[..., 0], sums[..., 1]), sample)
