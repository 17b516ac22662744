"""One recording's hits as Audacity's labels and as Praat's TextGrid."""

from collections.abc import Sequence

import pandas as pd


def audacity_labels(hits: pd.DataFrame) -> str:
    """Write a line for each hit. The format cannot quote, so a label's tabs and line ends become spaces."""
    names = (" ".join(label.replace("\t", " ").splitlines()) for label in hits.label)
    rows = zip(hits.start, hits.end, names, strict=True)
    return "".join(f"{start:.6f}\t{end:.6f}\t{name}\n" for start, end, name in rows)


def textgrid(hits: pd.DataFrame, classes: Sequence[str], seconds: float) -> str:
    """Write a TextGrid in the long text format, with one interval tier for each class."""
    extent = ["xmin = 0", f"xmax = {seconds:.6f}"]
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", *extent]
    lines += ["tiers? <exists>", f"size = {len(classes)}", "item []:"]
    for number, label in enumerate(classes, start=1):
        intervals = _intervals(hits[hits.label == label], seconds)
        tier = ['class = "IntervalTier"', f"name = {_string(label)}", *extent]
        tier.append(f"intervals: size = {len(intervals)}")
        for position, (start, end, text) in enumerate(intervals, start=1):
            tier += [f"intervals [{position}]:", f"    xmin = {start:.6f}", f"    xmax = {end:.6f}"]
            tier.append(f"    text = {_string(text)}")
        lines += [f"    item [{number}]:", *(f"        {line}" for line in tier)]
    return "\n".join([*lines, ""])


def _intervals(hits: pd.DataFrame, seconds: float) -> list[tuple[float, float, str]]:
    """A tier has no gaps and no overlaps, so a hit starts no earlier than the last one ends."""
    intervals, at = [], 0.0
    for hit in hits.sort_values("start").itertuples():
        start, end = max(at, hit.start), max(at, hit.end)
        intervals += [(at, start, ""), (start, end, hit.label)]
        at = end
    return [each for each in [*intervals, (at, seconds, "")] if round(each[0], 6) < round(each[1], 6)]


def _string(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
