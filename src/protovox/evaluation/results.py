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
    clips: int
    f1: Estimate
    recall: Estimate
    real_recall: Estimate  # of the yardstick


@dataclass(frozen=True)
class VoiceMatch:
    """How well clips match the real speaker that they are meant to imitate."""

    clips: int
    rate: Estimate  # share whose nearest real voice is the intended one
    real_rate: Estimate  # the same for held-out real clips


@dataclass(frozen=True)
class Similarity:
    f1: Estimate
    real_f1: Estimate  # of the yardstick, over the classes that the set has
    f1_without_offset: Estimate  # after removing the shift that all the set's clips share
    per_class: dict[str, ClassSimilarity]  # only the classes that the set has
    confusion: Confusion
    voice_match: VoiceMatch | None
    by: dict[str, Estimate]  # F1 for each "column=value" of --by


@dataclass(frozen=True)
class ClassDiversity:
    novelty: Estimate
    spread: Estimate
    distance: float | None  # mean distance to the nearest real clip of the class: the paper's measure
    real_distance: float | None  # the same for the yardstick


@dataclass(frozen=True)
class Diversity:
    novelty: Estimate  # the yardstick scores 1
    spread: Estimate  # the real corpus scores 1
    distance: float | None
    real_distance: float | None
    per_class: dict[str, ClassDiversity]


@dataclass(frozen=True)
class GainAtSize:
    real_per_class: int | None  # clips, or speakers where the labels are theirs; None is all of them
    baseline_f1: Estimate
    gain: Estimate
    noise_gain: Estimate  # the control: as many noise-augmented real clips
    detectable_gain: float | None  # the smallest gain that this test would find four times in five


@dataclass(frozen=True)
class Plausibility:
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
    code: str  # one of `codes.CODES`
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
    column: str
    clips: int
    spearman: Estimate  # between the clips' `score` and the ratings


@dataclass(frozen=True)
class SetResult:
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
    name: str
    clips: int
    speakers: int
    folds: Literal["speaker", "voice", "sentence", "clip"]  # what cross-validation holds out
    f1: Estimate
    per_class: dict[str, ClassSimilarity]
    confusion: Confusion
    counts: Literal["clips", "speakers"]  # what F1, confusions and sizes count
    notes: list[str]
    skipped: list[dict[str, str]]


@dataclass(frozen=True)
class Comparison:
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


@dataclass(frozen=True, eq=False)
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
