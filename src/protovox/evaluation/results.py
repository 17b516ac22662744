"""What an evaluation finds. `report.json` mirrors these fields."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from protovox.corpus.corpus import Corpus
from protovox.corpus.embeddings import Vectors
from protovox.stats.intervals import Estimate

Confusion = list[list[int]]  # [label][prediction], both in the order of `Assessment.classes`


@dataclass(frozen=True)
class ClassSimilarity:
    """How well one class is recognised."""

    clips: int
    f1: Estimate
    recall: Estimate
    real_recall: Estimate  # of held-out real speech


@dataclass(frozen=True)
class VoiceMatch:
    """How well clips match the real speaker that they are meant to imitate."""

    clips: int
    rate: Estimate  # share whose nearest real voice is the intended one
    real_rate: Estimate  # the same for held-out real clips


@dataclass(frozen=True)
class Similarity:
    """How well the real prototypes recognise the set's clips as their labels."""

    f1: Estimate
    real_f1: Estimate  # of held-out real speech, over the classes that the set has
    uar: Estimate  # unweighted average recall
    real_uar: Estimate
    f1_without_offset: Estimate  # after removing the shift that all the set's clips share
    per_class: dict[str, ClassSimilarity]  # only the classes that the set has
    confusion: Confusion
    voice_match: VoiceMatch | None
    by: dict[str, Estimate]  # F1 for each "column=value" of --by


@dataclass(frozen=True)
class ClassDiversity:
    """Novelty and spread of one class, where real speech scores 1."""

    novelty: Estimate
    spread: Estimate
    distance: float | None  # mean distance to the nearest real clip of the class: the paper's measure
    real_distance: float | None  # the same for held-out real speech


@dataclass(frozen=True)
class Diversity:
    """How far the clips lie from the real ones (novelty), and from each other (spread)."""

    novelty: Estimate  # held-out real speech scores 1
    spread: Estimate  # the real corpus scores 1
    distance: float | None
    real_distance: float | None
    per_class: dict[str, ClassDiversity]


@dataclass(frozen=True)
class GainAtSize:
    """The gain from training on the set, with a given amount of real speech."""

    real_per_class: int | None  # clips, or speakers where the labels are theirs; None is all of them
    baseline_f1: Estimate
    gain: Estimate
    noise_gain: Estimate  # the control: as many noise-augmented real clips
    detectable_gain: float | None  # the minimum detectable effect, at a power of 0.8


@dataclass(frozen=True)
class Plausibility:
    """Whether training on the set helps on held-out real speech."""

    gain: Estimate  # with all real clips
    effect: Literal["helps", "harms", "unclear"]
    reason: str  # for the effect, in plain words
    next_steps: list[str]  # what would settle an unclear effect
    leak_risk: str  # why the generator may have seen the tested speakers; "" if that is ruled out
    protocol: Literal["test_split", "unseen_speakers", "cross_validation", "same_voices"]
    protocol_description: str
    tested_speakers: list[str]
    by_size: list[GainAtSize]
    candidates_only_f1: Estimate


@dataclass(frozen=True)
class Finding:
    """A fault of a whole set."""

    code: str  # the name of a file in `checks/`
    classes: list[str]
    message: str
    advice: str  # what to try
    clips: list[str]  # paths of the clips most concerned, the worst first


@dataclass(frozen=True)
class Metric:
    """A distribution metric. These depend on sample size, so compare `matched`, not `value`, with `real`."""

    value: float | None  # the set against the real corpus
    real: float | None  # one part of the real corpus against the rest
    matched: float | None  # as many candidates as that part has, against the same rest


@dataclass(frozen=True)
class Ratings:
    """How well the clips' scores follow listeners' ratings."""

    column: str
    clips: int
    spearman: Estimate  # between the clips' `score` and the ratings


@dataclass(frozen=True)
class SetResult:
    """Everything that was found about one candidate set."""

    name: str
    clips: int
    speakers: int | None  # as its `speaker` column claims
    verdict: str  # a sentence or two in plain words
    yardstick: Literal["new_speakers", "same_speakers"]
    yardstick_description: str
    similarity: Similarity
    diversity: Diversity
    plausibility: Plausibility
    findings: list[Finding]
    undecided: list[str]
    undecided_reasons: dict[str, str]
    # frechet, kernel, precision, recall, density, coverage, vendi, inception
    distribution: dict[str, Metric]
    ratings: Ratings | None
    notes: list[str]
    skipped: list[dict[str, str]]  # path, reason


@dataclass(frozen=True)
class RealResult:
    """What the real corpus scores while held out."""

    name: str
    clips: int
    speakers: int
    folds: Literal["speaker", "voice", "sentence", "clip"]  # what cross-validation holds out
    f1: Estimate
    uar: Estimate
    per_class: dict[str, ClassSimilarity]
    confusion: Confusion
    counts: Literal["clips", "speakers"]  # what F1, confusions and sizes count
    notes: list[str]
    skipped: list[dict[str, str]]


@dataclass(frozen=True)
class Comparison:
    """The difference between two sets on one measure."""

    first: str
    second: str
    measure: Literal["f1", "gain"]
    difference: Estimate  # first minus second; the interval is widened for the number of comparisons
    verdict: Literal["better", "worse", "too close to call"]  # of the first


@dataclass(frozen=True)
class TrainingFold:
    """One fold of the plausibility test, as row numbers."""

    train: NDArray[np.intp]  # of the real corpus
    test: NDArray[np.intp]  # of the real corpus
    candidates: NDArray[np.intp]  # of the set: those that may be trained on


@dataclass(frozen=True, eq=False, repr=False)
class Assessment:
    """Everything that `evaluate` finds. The fields down to `not_checked` are `report.json`.

    `clips` has a row for each real clip, then for each candidate, in order. Columns: `set`, `role` ("real" or
    "candidate"), `path`, `start` and `end` (NaN for whole files), `label`, `speaker`, `predicted`,
    `probability` (of the prediction), `label_probability`, `score` (log odds of the label),
    `prototype_distance` (to the label's), `nearest_real`, `nearest_real_distance`, `copy_of` (a path, or ""),
    `copy_of_row` (in the real corpus, or -1), `copy_score`, `voice` (the real speaker it sounds like, or ""),
    `voice_match` (probability of the intended voice, or NaN). Real clips are scored while held out.
    """

    settings: dict[str, Any]
    classes: list[str]
    real: RealResult
    candidates: list[SetResult]
    comparisons: list[Comparison]
    not_checked: list[str]

    clips: pd.DataFrame
    corpora: list[Corpus]  # the real one, then the sets
    coordinates: Vectors  # (rows of `clips`, dimensions), where Euclidean distance is meaningful: for the map
    prototypes: Vectors  # (classes, dimensions), in the same space
    folds: list[list[TrainingFold]]  # for each set
