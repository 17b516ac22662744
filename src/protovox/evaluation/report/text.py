"""An evaluation in the terminal."""

from protovox.evaluation.results import Assessment, Comparison, SetResult
from protovox.stats.intervals import Estimate
from protovox.terminal import interval, known, number, paragraph, table
from protovox.text import counted

MEASURES = {"f1": "F1", "gain": "gain"}


def summary(assessment: Assessment) -> str:
    """The scores, then each set's verdict and findings, in 80 columns."""
    real = assessment.real
    sizes = counted(real.clips, "clip"), counted(real.speakers, "speaker")
    classes = counted(len(assessment.classes), "class")
    lines = paragraph(f"Real corpus {real.name}: {', '.join(sizes)}, {classes}.")
    for note in real.notes + _skipped(real.skipped):
        lines += paragraph(note, "  Note: ", "    ")
    lines += ["", *_scores(assessment), ""]
    lines += paragraph("Real speech has a novelty and a spread of 1. Brackets hold 95% intervals.")
    for result in assessment.candidates:
        lines += ["", *_verdict(result)]
    if assessment.comparisons:
        lines += ["", *_comparisons(assessment.comparisons)]
    return "\n".join(lines)


def _scores(assessment: Assessment) -> list[str]:
    rows = [["set", "F1", "real F1", "novelty", "spread", "gain"]]
    for result in assessment.candidates:
        f1, gain = result.similarity.f1, result.plausibility.gain
        ratios = result.diversity.novelty, result.diversity.spread
        values = [number(score.value) for score in (f1, result.similarity.real_f1, *ratios)]
        rows.append([result.name, *values, number(gain.value, signed=True)])
        rows.append(["", _brackets(f1), "", *map(_brackets, ratios), _brackets(gain, signed=True)])
    return table(rows)


def _brackets(estimate: Estimate, signed: bool = False) -> str:
    if not (known(estimate.low) and known(estimate.high)):
        return ""
    return f"[{number(estimate.low, signed)},{number(estimate.high, signed)}]"


def _verdict(result: SetResult) -> list[str]:
    lines = paragraph(f"{result.name} ({counted(result.clips, 'clip')}): {result.verdict}", "", "  ")
    for part, f1 in result.similarity.by.items():
        lines += paragraph(f"{part}: F1 {number(f1.value)} {_brackets(f1)}", "  ")
    for finding in result.findings:
        lines += paragraph(f"{finding.code}: {finding.message}", "  ! ")
    for code in result.undecided:
        lines += paragraph(f"{code} is undecided. {result.undecided_reasons.get(code, '')}", "  ? ")
    for note in result.notes + _skipped(result.skipped):
        lines += paragraph(note, "  Note: ", "    ")
    return lines


def _skipped(skipped: list[dict[str, str]]) -> list[str]:
    return [f"Skipped {counted(len(skipped), 'bad clip')}, listed in the report."] if skipped else []


def _comparisons(comparisons: list[Comparison]) -> list[str]:
    clear = [comparison for comparison in comparisons if comparison.verdict != "too close to call"]
    if not clear:
        return ["Every comparison between the sets is too close to call."]
    if len(comparisons) > 6:
        return [f"Clear differences between sets: {len(clear)} of {len(comparisons)}, listed in the report."]
    lines = []
    for comparison in comparisons:
        relation = f"is {comparison.verdict} than" if comparison in clear else "is too close to call against"
        difference = comparison.difference
        figures = filter(None, [number(difference.value, signed=True), interval(difference, signed=True)])
        sentence = f"{comparison.first} {relation} {comparison.second} ({'; '.join(figures)})."
        lines += paragraph(sentence, f"On {MEASURES[comparison.measure]}, ", "  ")
    return lines
