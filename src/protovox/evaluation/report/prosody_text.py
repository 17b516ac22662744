"""Prosody and ratings in the terminal."""

from collections.abc import Sequence
from dataclasses import astuple

from protovox.evaluation.results import ProsodyLevels, SetResult
from protovox.terminal import known, paragraph, table, with_interval
from protovox.text import counted

_COLUMNS = {"pitch Hz": ".0f", "range st": ".1f", "level dB": "z.0f", "syllables/s": ".1f", "pauses": ".0%"}
_LOUDNESS_SHOWN_DB = 4  # between a set's loudest class and its quietest
_MOST_CLASSES = 10


def prosody_table(results: Sequence[SetResult]) -> list[str]:
    """Give each set's overall prosody, and that of the real clips that most sets are compared with."""
    measured = [(each.name, each.prosody) for each in results if each.prosody]
    if not measured:
        return []
    real = [_cells(prosody.real_overall) for _, prosody in measured]
    usual, rows = max(real, key=real.count), [["set", *_COLUMNS]]
    for (name, prosody), baseline in zip(measured, real, strict=True):
        rows += [[name, *_cells(prosody.overall)], *[["  its baseline", *baseline]] * (baseline != usual)]
    return ["", *table(rows + [["real speech", *usual]] * any(usual))]


def _cells(levels: ProsodyLevels) -> list[str]:
    pairs = zip(astuple(levels), _COLUMNS.values(), strict=True)
    return [format(value, style) if known(value) else "" for (value, *_), style in pairs]


def loudness_lines(result: SetResult) -> list[str]:
    """List the classes' levels where they differ, since every other score is deaf to that."""
    classes = result.prosody.per_class if result.prosody else {}
    levels = {name: value for name, each in classes.items() if known(value := each.offsets.loudness_db.value)}
    if (
        not 0 < len(levels) <= _MOST_CLASSES
        or max(levels.values()) - min(levels.values()) < _LOUDNESS_SHOWN_DB
    ):
        return []
    parts = []
    for name, level in levels.items():
        real = classes[name].real_offsets.loudness_db.value
        parts.append(f"{name} {level:+z.0f}" + (f" (real {real:+z.0f})" if known(real) else ""))
    return paragraph(f"Loudness in dB from the average: {', '.join(parts)}.", "  ", "    ")


def rating_lines(result: SetResult) -> list[str]:
    """Give a set's mean rating, and mark the mean that includes predictions as such."""
    if (ratings := result.ratings) is None:
        return []
    sentences = []
    if ratings.clips:
        sentences += [
            f"The mean of {counted(ratings.clips, 'rated clip')} is {with_interval(ratings.rated_mean)}.",
            f"The correlation with `{ratings.against}` is {with_interval(ratings.spearman)}.",
        ]
    mean = ratings.partly_predicted_mean
    if ratings.predicted_clips:
        predicted = counted(ratings.predicted_clips, "predicted rating")
        sentences.append(f"With {predicted}, the mean is {with_interval(mean)}.")
    if mean.reason and (known(mean.low) or not (ratings.clips or ratings.predicted_clips)):
        sentences.append(mean.reason)
    return paragraph(f"{ratings.column}: {' '.join(sentences)}", "  ", "    ")
