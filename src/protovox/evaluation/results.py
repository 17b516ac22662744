"""What an evaluation finds. `report.json` mirrors these fields."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from protovox.corpus.corpus import Corpus
from protovox.corpus.embeddings import EmbeddingMatrix
from protovox.evaluation.clips.alignment import Piece
from protovox.evaluation.clips.faults import Fault
from protovox.stats.intervals import Estimate

Verdict = Literal["better", "worse", "too close to call"]
Confusion = list[list[int]]  # [label][prediction], both in the order of `Assessment.classes`
HeldOut = Literal["speaker", "sentence", "clip"]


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
class Words:
    """The errors of a speech recogniser on the set, and on a sample of the real corpus."""

    clips: int  # that have a text
    wer: Estimate
    cer: Estimate
    real_wer: Estimate
    real_cer: Estimate
    lead: Literal["wer", "cer"]  # CER for a language that is written without spaces
    language: str
    recogniser: str

    @property
    def leading(self) -> Estimate:
        """The error rate that suits the language."""
        return self.cer if self.lead == "cer" else self.wer


@dataclass(frozen=True)
class Voice:
    """The speaker similarity of clips to the voices that they should have, and that of real clips."""

    clips: int  # that were compared
    similarity: Estimate
    real_similarity: Estimate
    compared_with: Literal[
        "reference", "speaker"
    ]  # a prompt recording, or the mean of a speaker's real clips
    speaker_encoder: str | None  # None for the built-in similarity


@dataclass(frozen=True)
class Realism:
    """How well the frames of real speech explain those of the set."""

    score: Estimate  # held-out real speech scores 1; `reason` says why there is none, or why it may be unfair
    real_clips: int  # that the scale rests on


@dataclass(frozen=True)
class Faults:
    """How many clips have a fault of their own. `clips.csv` lists each clip's."""

    clips: int
    share: Estimate
    real_share: Estimate  # of held-out real clips, under the same rules
    counts: dict[str, int]  # the clips with each fault, the commonest first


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
class ProsodyLevels:
    """How a corpus is spoken as a whole, with every class counting alike."""

    f0_hz: Estimate  # this and the next, and the rate, are geometric means over clips
    f0_range_st: Estimate
    loudness_db: Estimate
    syllables_per_s: Estimate
    pause_share: Estimate


@dataclass(frozen=True)
class ProsodyOffsets:
    """How one class differs from the same speakers' average over the set's classes."""

    pitch_st: Estimate
    range_st: Estimate
    loudness_db: Estimate
    rate_percent: Estimate
    pause_share: Estimate


@dataclass(frozen=True)
class ClassProsody:
    """How one class is spoken, in the set and in real speech."""

    clips: int
    offsets: ProsodyOffsets
    real_offsets: ProsodyOffsets
    differs: bool  # whether some offset is clearly unlike the real one
    explanation: str  # a sentence that compares the two; "" if they have no measure in common


@dataclass(frozen=True)
class Prosody:
    """Pitch, loudness, speaking rate and pauses, beside real speech's."""

    overall: ProsodyLevels
    real_overall: ProsodyLevels
    per_class: dict[str, ClassProsody]  # empty without labels, with one class, or with over 30
    relative_to: Literal["speaker", "set"]  # whose average the set's offsets are from
    level_normalised: bool  # whether the set's clips all have one peak or one level
    real_level_normalised: bool
    warnings: dict[str, str]  # a sentence for any of "monotonous", "ignores_label" and "wrong_loudness"
    notes: list[str]


@dataclass(frozen=True)
class Ratings:
    """Listeners' ratings of a set, and how well the clips' scores follow them."""

    column: str
    clips: int  # that are rated
    spearman: Estimate  # between the ratings and the column `against`
    against: Literal["score", "realism"]  # of `clips.csv`: the label's log odds or, without labels, realism
    rated_mean: Estimate  # of the rated clips alone
    predicted_clips: int  # whose ratings were predicted
    partly_predicted_mean: Estimate  # of all clips, with predictions for those that are not rated


@dataclass(frozen=True)
class RatingModel:
    """How well the ratings of some clips predict those of others, by cross-validation."""

    column: str
    clips: int  # that are rated, in all sets together
    held_out: HeldOut  # what the folds of `spearman` keep apart
    spearman: Estimate  # between held-out predictions and ratings
    within_sets: Estimate  # the same without the differences between the sets' means
    unseen_sets: Estimate  # within sets again, when a whole set is held out
    rmse: float | None  # of the held-out predictions
    rmse_of_mean: float | None  # of giving every clip the mean rating
    used: bool  # whether ratings were predicted with it
    summary: str  # all this in a few sentences, or why nothing was predicted


@dataclass(frozen=True)
class ColumnScore:
    """The mean of a numeric column that another tool has filled."""

    clips: int  # that have a value
    mean: Estimate
    real_mean: Estimate
    lower_is_better: bool
    heading: str  # of its column in `clips.csv`


@dataclass(frozen=True)
class SetResult:
    """Everything that was found about one candidate set."""

    name: str
    clips: int
    speakers: int | None  # as its `speaker` column claims
    verdict: str  # a sentence or two in plain words
    yardstick: Literal["new_speakers", "same_speakers"]
    yardstick_description: str
    words: Words | None
    voice: Voice | None
    faults: Faults | None
    prosody: Prosody | None
    realism: Realism
    similarity: Similarity | None
    diversity: Diversity
    plausibility: Plausibility | None
    not_measured: dict[str, str]  # for each of those that is None, why, or which column would add it
    findings: list[Finding]
    undecided: list[str]
    undecided_reasons: dict[str, str]
    # frechet, kernel, precision, recall, density, coverage, vendi, inception
    distribution: dict[str, Metric]
    ratings: Ratings | None
    scores: dict[str, ColumnScore]  # for each column of --score
    notes: list[str]
    skipped: list[dict[str, str]]  # path, reason


@dataclass(frozen=True)
class RealResult:
    """What the real corpus scores while held out."""

    name: str
    clips: int
    speakers: int | None  # None if the corpus names none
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
    """The difference between two sets on one measure. Each difference is the first minus the second."""

    first: str
    second: str
    measure: str  # a score's name, such as "wer", "voice", "faults", "f1" or "gain"
    difference: Estimate  # for the voices that were tested
    p_value: float | None  # after Holm's correction for the pairs of sets
    verdict: Verdict  # of the first
    paired_by: Literal["sentence", "speaker"] | None
    new_speakers: Estimate  # the difference to expect with other voices; None with fewer than three a set
    new_speakers_verdict: Verdict | None
    summary: str  # both answers in words


@dataclass(frozen=True)
class TrainingFold:
    """One fold of the plausibility test, as row numbers."""

    train: NDArray[np.intp]  # of the real corpus
    test: NDArray[np.intp]  # of the real corpus
    candidates: NDArray[np.intp]  # of the set: those that may be trained on


@dataclass(frozen=True, eq=False, repr=False)
class Assessment:
    """Everything that `evaluate` finds. The fields down to `not_checked` are `report.json`.

    `clips` has a row for each real clip, then for each candidate, with the columns of `clips.csv`
    (docs/report.md). Without labels, `classes` is empty.
    """

    settings: dict[str, Any]
    classes: list[str]
    real: RealResult
    candidates: list[SetResult]
    ranking: list[str]  # the sets' names, the best first
    comparisons: list[Comparison]
    rating_model: RatingModel | None  # None without --ratings, or if every clip is rated
    not_checked: list[str]

    clips: pd.DataFrame
    faults: dict[int, list[Fault]]  # by row of `clips`, for each candidate that has any
    differences: dict[int, list[Piece]]  # for the same rows, the text aligned with the transcript
    corpora: list[Corpus]  # the real one, then the sets
    coordinates: EmbeddingMatrix  # (rows of `clips`, dimensions), for the map: distances are Euclidean
    prototypes: EmbeddingMatrix  # (classes, dimensions), in the same space
    folds: list[list[TrainingFold]]  # for each set
