"""Models, predictions and vectors as text."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from protovox.encoders.recipe import Recipe
from protovox.fewshot.recogniser import Recogniser
from protovox.fewshot.verification import Threshold
from protovox.stats.intervals import Estimate
from protovox.stats.scores import Floats
from protovox.terminal import layer_names, note_lines, number, paragraph, table, with_interval
from protovox.text import counted

_MOST_CLASSES = 40


def model_summary(
    classes: Sequence[str],
    recipe: Recipe,
    recogniser: Recogniser,
    unit: str,
    adapted: Estimate | None,
    threshold: Threshold | None,
    notes: Sequence[str],
) -> str:
    head, tested = recogniser.head, recogniser.expected.value is not None
    layers = [layer for block, layer in enumerate(recipe.layers) if block in head.choice.blocks]
    design = [f"{head.kind} on {recipe.encoder or 'your vectors'}"]
    design += [layer_names(layers)] * (recipe.layers != (0,)) + ["with the spectrum"] * recipe.spectrum
    design += ["segments in context"] * recipe.in_context
    design += [f"shrinkage {head.choice.shrinkage:g}"] * (head.kind.distance == "mahalanobis")
    sizes = f"{counted(len(head.examples), 'clip')} of {counted(len(classes), 'class')}"
    lines = paragraph(f"{sizes}: {', '.join(design)}.")
    lines += paragraph(f"Mean recall to expect on new {unit}s: {with_interval(recogniser.expected)}.")
    if adapted is not None:
        lines += paragraph(
            f"With --adapt-speaker, on as many clips a speaker as here: {with_interval(adapted)}."
        )
    if threshold is not None:
        lines += paragraph(f"Equal error rate of verify on new speakers: {with_interval(threshold.error)}.")
    counts = np.bincount(head.examples.labels, minlength=len(classes))
    recalls = recogniser.held.recalls() if tested else np.full(len(classes), np.nan)
    shown = np.sort(np.argsort(recalls, stable=True)[:_MOST_CLASSES])
    rows = [[classes[each], f"{counts[each]:,}", number(recalls[each])] for each in shown]
    heading = "class" if len(shown) == len(classes) else "weakest classes"
    lines += ["", *table([[heading, "clips", "recall"], *rows])]
    if not len(recogniser.held):
        notes = [*notes, "Nothing could be held out, so the probabilities are not calibrated."]
    return "\n".join(lines + [""] * bool(notes) + note_lines(notes))


def predictions_summary(
    predictions: pd.DataFrame,
    chances: Floats,
    recall: Estimate | None,
    notes: Sequence[str],
    most_rows: int | None,
) -> str:
    """Each clip's answer or, with more than `most_rows`, how many clips each answer has."""
    answers = predictions["predicted"].replace("", "(unreadable)")
    if most_rows is not None and len(predictions) > most_rows:
        counts = answers.value_counts().head(_MOST_CLASSES)
        lines = table([["predicted", "clips"], *([name, f"{clips:,}"] for name, clips in counts.items())])
    else:
        extra = [name for name in ("start", "end", "typicality") if name in predictions]
        cells = zip(
            predictions["path"], answers, chances.max(1), *(predictions[name] for name in extra), strict=True
        )
        rows = [[path, answer, *map(number, figures)] for path, answer, *figures in cells]
        lines = table([["path", "predicted", "probability", *extra], *rows])
    if recall is not None and len(predictions) > 1:
        lines += ["", f"Mean recall against the clips' own labels: {with_interval(recall)}."]
    return "\n".join(lines + note_lines(notes))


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
