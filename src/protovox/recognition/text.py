"""A verdict as text."""

from protovox.stats.intervals import Estimate
from protovox.terminal import number, paragraph, with_interval


def verdict_summary(
    same: bool, probability: float, score: float, threshold: float, error: Estimate, has_model: bool
) -> str:
    lines = [
        f"{'Same speaker' if same else 'Different speakers'}: score {number(score)}, threshold "
        f"{number(threshold)}.",
        f"Probability of the same speaker: {number(probability)}.",
    ]
    if has_model:
        return "\n".join([*lines, f"Equal error rate on new speakers: {with_interval(error)}."])
    advice = (
        f"Without --model this is rough: its error rate on the RAVDESS corpus is {with_interval(error)}. "
        "For a better answer, give a model from `protovox fit CORPUS --label speaker` on speech like yours."
    )
    return "\n".join(lines + paragraph(advice))
