"""A selection as terminal text."""

from collections import Counter

from protovox.evaluation.selection import Choice
from protovox.report.terminal import paragraph, table
from protovox.report.wording import interval, number

_UNHEARD = (
    "Only vectors were judged, so altered copies and damaged clips may be among the kept ones. To find "
    "them, give both corpora with their audio."
)


def selection_summary(choice: Choice) -> str:
    counts, kept = Counter(choice.reasons), choice.kept
    lines = [f"Kept {counts.pop('', 0):,} of {len(choice.reasons):,} clips."]
    lines += [f"  {count:>6,} dropped: {reason}" for reason, count in counts.most_common()]
    if not choice.heard:
        lines += paragraph(_UNHEARD, "  ! ")
    gains = [("kept clips", kept.gain), ("all clips", choice.gain_of_all)]
    gains += [(f"kept, {at.real_per_class} real clips a class", at.gain) for at in kept.by_size[:-1]]
    rows = [[name, number(gain.value, signed=True), interval(gain, signed=True)] for name, gain in gains]
    lines += ["", *table([["Training with", "F1 gain", "95% interval"], *rows]), ""]
    fair = "In each fold the selection was made again, without the tested clips."
    return "\n".join(
        lines + paragraph(f"Effect: {kept.effect}. {kept.reason} {kept.protocol_description} {fair}")
    )
