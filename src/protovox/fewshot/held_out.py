"""Cross-validation of a head: the source of its expected UAR, its calibration and each clip's typicality."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from torch import Tensor

from protovox.corpus.embeddings import Rows
from protovox.fewshot.examples import Examples
from protovox.fewshot.head import Choice, Head, feature_scale
from protovox.fewshot.methods.registry import MethodSpec
from protovox.fewshot.network import TrainingOptions
from protovox.fewshot.scatter import Scatter, is_tall
from protovox.fewshot.selection import select
from protovox.splits.folds import even_folds
from protovox.stats.calibration import fit_temperature
from protovox.stats.intervals import Estimate, jackknife
from protovox.stats.scores import Codes, Floats, divide, encode

# Returns a head that has seen only these rows, and the blocks of all clips as that head reads them.
Learn = Callable[[Rows], tuple[Head, Tensor]]
_FOLDS = 5
_MOST_UNITS = 200  # of a jackknife; more are pooled
_UNTESTED = Estimate(
    None, reason="No class has clips of two speakers or recordings, so none can be held out."
)
_ONLY_CHANNELS = Estimate(
    None,
    reason="The classes were recorded differently, so no test on these clips can tell skill from the "
    "channel. Add clips of every class from each channel.",
)
_LEFT_OUT = "It leaves out each class that is confounded with its channel."
_UNTESTED_MARGIN = 3.0  # without a test, a clip on its prototype gets odds of e^3 over the next class


@dataclass(frozen=True)
class HeldOut:
    """The scores of each clip that could be tested, from a head that had not seen its group."""

    logits: Floats  # (clips, classes)
    likeness: Floats  # (clips, 2)
    labels: Codes
    groups: Codes
    folds: Codes

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Rows) -> "HeldOut":
        """Return only these rows."""
        return HeldOut(*(column[rows] for column in vars(self).values()))

    @classmethod
    def joined(cls, parts: Iterable["HeldOut"], classes: int) -> "HeldOut":
        """Return the rows of all the parts, of which there may be none."""
        codes = np.empty(0, dtype=np.intp)
        empty = cls(np.empty((0, classes), np.float32), np.empty((0, 2), np.float32), codes, codes, codes)
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in (empty, *parts)), strict=True)))

    def uar(self, confounded: Sequence[int] = ()) -> Estimate:
        """Return the UAR of these clips, with an interval over their groups.

        The `confounded` classes may be recognised by their channel, so their clips do not count.
        """
        if not confounded:
            return uar_estimate(self.groups, self.labels, self.logits.argmax(1))
        rest = self.take(np.flatnonzero(~np.isin(self.labels, confounded)))
        if len(set(rest.labels)) < 2:
            return _ONLY_CHANNELS
        return replace(uar := rest.uar(), reason=f"{uar.reason or ''} {_LEFT_OUT}".strip())


@dataclass(frozen=True)
class CrossValidation:
    """What testing a head on held-out groups showed."""

    held: HeldOut  # calibrated; empty if nothing could be held out
    temperature: float
    uar: Estimate

    @classmethod
    def of(cls, head: Head, tests: Sequence[HeldOut]) -> "CrossValidation":
        """Fit the temperature to the tests or, without any, to the margins of the head's own examples."""
        held = HeldOut.joined(tests, head.examples.classes)
        if not len(held):
            top = np.sort(head.score(head.examples.blocks)[0])
            return cls(held, float((top[:, -1] - top[:, -2]).mean() / _UNTESTED_MARGIN + 1e-12), _UNTESTED)
        temperature = fit_temperature(held.logits, held.labels)
        return cls(replace(held, logits=held.logits / temperature), temperature, held.uar())

    def calibrate(self, logits: Floats, likeness: Floats) -> tuple[Floats, Floats]:
        """Turn a head's scores into calibrated logits and typicality.

        A clip's typicality is the share of held-out clips that fit their class no better. Each clip is
        judged by the worse of its two signs of likeness.
        """

        def worse_rank(signs: Floats) -> Codes:
            pairs = zip(np.sort(self.held.likeness.T), signs.T, strict=True)
            return np.min([np.searchsorted(known, sign, side="right") for known, sign in pairs], axis=0)

        ranks = np.searchsorted(np.sort(worse_rank(self.held.likeness)), worse_rank(likeness), side="right")
        return logits / self.temperature, ranks / max(1, len(self.held))


def cross_validate(
    spec: MethodSpec,
    examples: Examples,
    choices: Sequence[Choice],
    options: TrainingOptions,
    standardise: bool,
    confounded: Sequence[int] = (),
    adjust: Callable[[Examples], Examples] | None = None,
) -> tuple[Head, CrossValidation]:
    """Select among the `choices`, the first being the default, then test a head and fit it on all examples.

    Each fold's part of the UAR is measured with the choice that the other folds make. The
    `confounded` classes do not count in it. Each head's examples go through `adjust` first.
    """
    random = np.random.default_rng(options.seed)
    folds = even_folds(examples.groups, examples.labels, _FOLDS, random)
    scale = feature_scale(examples) if standardise else None
    selection = select(examples, folds, choices, spec.distance, random, scale)
    best, scatters = selection.best(), []
    if spec.distance == "mahalanobis" and not adjust and is_tall(examples, best.blocks):
        scatters = Scatter.of_folds(examples.of_blocks(best.blocks), folds)

    def learn(choice: Choice, rows: Rows) -> tuple[Head, Tensor]:
        seen, scatter = examples if len(rows) == len(examples) else examples.take(rows), None
        if scatters and choice.blocks == best.blocks:
            scatter = Scatter.joined([scatters[fold] for fold in np.unique(folds[rows])])
        seen = adjust(seen) if adjust else seen
        return Head.fit(spec, seen, choice, options, standardise, scatter=scatter), examples.blocks

    tests, unbiased = [], []
    for fold in range(folds.max() + 1):
        tests += (test := hold_out(partial(learn, best), examples, folds, fold))
        nested = selection.best(without_fold=fold)
        unbiased += test if nested == best else hold_out(partial(learn, nested), examples, folds, fold)
    head = learn(best, np.arange(len(examples)))[0]
    result = CrossValidation.of(head, tests)
    return head, replace(
        result, uar=HeldOut.joined(unbiased, examples.classes).uar(confounded)
    ) if tests else result


def hold_out(learn: Learn, examples: Examples, folds: Codes, fold: int) -> list[HeldOut]:
    """Test the clips of one fold whose class the other folds have; none, if those have only one class."""
    labels, training = examples.labels, np.flatnonzero(folds != fold)
    rows = np.flatnonzero((folds == fold) & np.isin(labels, labels[training]))
    if not len(rows) or len(set(labels[training])) < 2:
        return []
    head, blocks = learn(training)
    return [HeldOut(*head.score(blocks[rows]), labels[rows], examples.groups[rows], folds[rows])]


def uar_estimate(units: Codes, labels: Codes, predicted: Codes, clips: int | None = None) -> Estimate:
    """Return the UAR, with an interval over independent units. If clips recur, `clips` counts them once."""
    units, codes = encode(units) % _MOST_UNITS, encode(labels)
    counts = np.zeros((units.max() + 1, 2, codes.max() + 1))
    np.add.at(counts, (units, (predicted == labels).astype(int), codes), 1)

    def uar(counts: Floats) -> Floats:
        sizes = counts.sum(-2)
        return divide(np.nansum(divide(counts[..., 1, :], sizes), -1), (sizes > 0).sum(-1))

    return jackknife(np.arange(len(counts)), counts, uar).share(clips or len(labels))
