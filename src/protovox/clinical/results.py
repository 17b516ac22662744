"""What a study of a cohort finds. It is stored with the model, and names no speaker."""

from dataclasses import dataclass, field

from protovox.clinical.confounds import Confound
from protovox.stats.intervals import Estimate


@dataclass(frozen=True)
class Findings:
    speakers: int
    clips: int
    held_out: str  # "speaker", or the column of --group
    # mean_recall and auc; or mean_absolute_error, rank_correlation and coverage
    figures: dict[str, Estimate]
    per_class: dict[str, dict[str, Estimate]]  # sensitivity and specificity
    class_sizes: dict[str, int]  # in speakers
    p_value: float  # of the AUC or the rank correlation
    guess_error: float | None  # the mean absolute error of always answering the median
    shortcuts: list[Confound]
    by: dict[str, dict[str, Estimate]] = field(default_factory=dict)  # `figures` for each "column=value"
    notes: list[str] = field(default_factory=list)
