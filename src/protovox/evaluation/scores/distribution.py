"""The distribution metrics that papers report, on the same standardised embeddings as everything else."""

import numpy as np
import torch
from scipy.special import entr
from torch import Tensor

from protovox.evaluation.distances import pairwise
from protovox.evaluation.results import Metric
from protovox.evaluation.scored_set import ScoredSet
from protovox.splits.folds import balanced_folds
from protovox.stats.calibration import probabilities
from protovox.stats.scores import Floats

NEIGHBOURS = 5
NAMES = ("frechet", "kernel", "precision", "recall", "density", "coverage", "vendi", "inception")


def frechet_distance(first: Tensor, second: Tensor) -> float:
    """|m1 - m2|² + tr(C1 + C2 - 2 (C1 C2)^½), from 0 up (Heusel et al. 2017).

    The last trace is the sum of the singular values of the two centred samples' product, so no matrix root
    is taken, and the result is real however few the clips.
    """
    a, b = ((x - x.mean(dim=0)) / (len(x) - 1) ** 0.5 for x in (first, second))
    shared = torch.linalg.svdvals((a @ b.T).double()).sum()
    gap, traces = (first.mean(dim=0) - second.mean(dim=0)).square().sum(), a.square().sum() + b.square().sum()
    return max(0.0, float(gap + traces - 2 * shared))


def kernel_distance(first: Tensor, second: Tensor) -> float:
    """Unbiased squared MMD with the kernel (x.y / d + 1)³ (Binkowski et al. 2018); may fall just below 0."""

    def mean_kernel(a: Tensor, b: Tensor) -> Tensor:
        kernel = ((a @ b.T).double() / a.shape[1] + 1) ** 3
        return (kernel.sum() - kernel.trace()) / (len(a) * (len(a) - 1)) if a is b else kernel.mean()

    return float(mean_kernel(first, first) + mean_kernel(second, second) - 2 * mean_kernel(first, second[:]))


def neighbourhood_scores(clips: Tensor, real: Tensor) -> dict[str, float]:
    """Precision and recall (Kynkäänniemi et al. 2019), density and coverage (Naeem et al. 2020)."""
    radii, real_radii = (pairwise(x, x).kthvalue(NEIGHBOURS + 1).values for x in (clips, real))
    distances = pairwise(clips, real)
    inside = distances < real_radii
    return {
        "precision": float(inside.any(dim=1).double().mean()),
        "recall": float((distances < radii[:, None]).any(dim=0).double().mean()),
        "density": float(inside.sum(dim=1).double().mean() / NEIGHBOURS),
        "coverage": float(inside.any(dim=0).double().mean()),
    }


def vendi_score(clips: Tensor) -> float:
    """The effective number of distinct clips by the cosine kernel, from 1 to n (Friedman and Dieng 2023)."""
    unit = torch.nn.functional.normalize(clips, dim=1)
    shares = torch.linalg.eigvalsh((unit @ unit.T).double() / len(clips)).clamp(min=0)
    return float(np.exp(entr(shares.numpy()).sum()))


def inception_score(chances: Floats) -> float:
    """exp(mean KL(p(class | clip), p(class))), from 1 to the number of classes (Salimans et al. 2016)."""
    return float(np.exp(entr(chances.mean(axis=0)).sum() - entr(chances).sum(axis=1).mean()))


def _all_metrics(clips: Tensor, chances: Floats, real: Tensor) -> dict[str, float]:
    metrics = {"vendi": vendi_score(clips), "inception": inception_score(chances)} if len(clips) else {}
    if min(len(clips), len(real)) >= 2:
        metrics |= {"frechet": frechet_distance(clips, real), "kernel": kernel_distance(clips, real)}
    if min(len(clips), len(real)) > NEIGHBOURS:
        metrics |= neighbourhood_scores(clips, real)
    return metrics


def frechet_of(scored: ScoredSet) -> float | None:
    """Return the set's Fréchet distance alone."""
    own, real = (scored.baseline.standardise(each.sampled) for each in (scored.clips, scored.real))
    return frechet_distance(own, real) if min(len(own), len(real)) >= 2 else None


def measure_distribution(scored: ScoredSet) -> dict[str, Metric]:
    """Compute each metric for the whole set, for real against real, and for the set at that size."""
    clips, real, held_out, rng = scored.clips, scored.real, scored.held_out, scored.real.rng()
    standardise = scored.baseline.standardise
    own, chances = standardise(clips.sampled), scored.probabilities(clips.sample)
    theirs = standardise(real.sampled)
    half = balanced_folds(held_out.fold, [real.labels], [1, 1], rng)[real.sample]
    part = rng.permutation(np.flatnonzero(half == 0))[: len(own)]
    matched, rest = rng.permutation(len(own))[: len(part)], theirs[half == 1]
    real_chances = probabilities(held_out.logits[real.sample[part]], held_out.temperature)
    columns = (
        _all_metrics(own, chances, theirs),
        _all_metrics(theirs[part], real_chances, rest),
        _all_metrics(own[matched], chances[matched], rest),
    )
    return {
        name: Metric(*(column.get(name) for column in columns))
        for name in NAMES
        if clips.labelled or name != "inception"
    }
