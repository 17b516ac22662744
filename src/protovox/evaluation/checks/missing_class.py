"""`missing_class`: the set has no clips of some real class."""

from protovox.evaluation.findings import Check, Evidence
from protovox.evaluation.scored_set import ScoredSet
from protovox.text import quoted


def measure(scored: ScoredSet) -> list[Evidence]:
    """Count the missing classes. One is enough for a finding."""
    clips = scored.clips
    missing = [name for label, name in enumerate(clips.classes) if label not in clips.present]
    message = f"The set has no clips of {', '.join(map(quoted, missing))}."
    advice = "Generate them, or restrict the evaluation with --classes."
    return [Evidence("classes", float(len(missing)), message, advice, missing)]


CHECK = Check(
    "missing_class",
    order=90,
    title="Missing class",
    fault="lacks some classes",
    measure=measure,
    lowers_rank=False,
)
