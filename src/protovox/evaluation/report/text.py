"""An evaluation in the terminal."""

from collections.abc import Callable, Sequence
from functools import partial
from os.path import basename

import pandas as pd

from protovox.evaluation.report.prosody_text import loudness_lines, prosody_table, rating_lines
from protovox.evaluation.report.score_table import common_baseline
from protovox.evaluation.results import Assessment, Comparison, SetResult
from protovox.stats.intervals import Estimate
from protovox.terminal import known, number, paragraph, table
from protovox.text import counted

Scores = tuple[Estimate, Estimate | None] | None  # a set's score, and that of real speech

# Each inner list is one table. A column is shown if some set has its score.
_TABLES: list[dict[str, Callable[[SetResult], Scores]]] = [
    {
        "realism": lambda r: None if r.realism.score.value is None else (r.realism.score, Estimate(1.0)),
        "faulty": lambda r: (r.faults.share, r.faults.real_share) if r.faults else None,
        "WER": lambda r: (r.words.wer, r.words.real_wer) if r.words and r.words.lead == "wer" else None,
        "CER": lambda r: (r.words.cer, r.words.real_cer) if r.words and r.words.lead == "cer" else None,
        "voice": lambda r: (r.voice.similarity, r.voice.real_similarity) if r.voice else None,
    },
    {
        "F1": lambda r: (r.similarity.f1, r.similarity.real_f1) if r.similarity else None,
        "novelty": lambda r: (r.diversity.novelty, Estimate(1.0)),
        "spread": lambda r: (r.diversity.spread, Estimate(1.0)),
        "gain": lambda r: (r.plausibility.gain, None) if r.plausibility else None,
    },
]
_MEASURES = {
    "words": "the words",
    "voice": "the voice",
    "faults": "the faults",
    "prosody": "the prosody",
    "realism": "realism",
    "similarity": "the classes",
}
_FAULTY_CLIPS = 5  # that are listed for each set
_MOST_COMPARISONS = 8


def summary(assessment: Assessment) -> str:
    """Lay out the scores, then each set's verdict, findings and faulty clips, in 80 columns."""
    real, clips = assessment.real, assessment.clips
    sizes = {"clip": real.clips, "speaker": real.speakers, "class": len(assessment.classes)}
    lines = paragraph(
        f"Real corpus {real.name}: {', '.join(counted(n, noun) for noun, n in sizes.items() if n)}."
    )
    for note in real.notes + _skipped(real.skipped):
        lines += paragraph(note, "  Note: ", "    ")
    for columns in _TABLES:
        lines += _scores(assessment, columns)
    for name in assessment.candidates[0].scores:
        lines += _scores(assessment, {name: partial(_user_score, name)}, signed=())
    lines += prosody_table(assessment.candidates)
    lines += ["", "Brackets hold 95% intervals."]
    if len(assessment.ranking) > 1:
        lines += paragraph(", ".join(assessment.ranking) + ".", "Ranking, best first: ", "  ")
    lines += _not_measured(assessment.candidates)
    if assessment.rating_model:
        lines += paragraph(assessment.rating_model.summary, "", "  ")
    faulty = clips[(clips["role"] == "candidate") & (clips["faults"] != "")]
    for result in assessment.candidates:
        lines += ["", *_verdict(result, faulty[faulty["set"] == result.name])]
    if assessment.comparisons:
        lines += ["", *_comparisons(assessment.comparisons)]
    return "\n".join(lines)


def _scores(
    assessment: Assessment,
    columns: dict[str, Callable[[SetResult], Scores]],
    signed: Sequence[str] = ("gain",),
) -> list[str]:
    """Give each set a row of scores and one of intervals, and real speech the last row.

    A set that is compared with other real clips than that row stands for gets its own baseline too.
    """
    results = assessment.candidates
    shown = {name: scores for name, of in columns.items() if any(scores := [of(each) for each in results])}
    baselines = {name: [pair[1] if pair else None for pair in scores] for name, scores in shown.items()}
    real = [[_value(each) for each in column] for column in baselines.values()]
    overall = {"F1": assessment.real.f1}
    usual = [_value(common_baseline(column, overall.get(name))) for name, column in baselines.items()]
    rows = [["set", *shown]]
    for n, result in enumerate(results):
        cells = [(pair[0] if (pair := scores[n]) else None, name in signed) for name, scores in shown.items()]
        rows.append([result.name, *(number(score.value, sign) if score else "" for score, sign in cells)])
        rows.append(["", *(_brackets(score, sign) if score else "" for score, sign in cells)])
        if any(
            own := ["" if column[n] == most else column[n] for column, most in zip(real, usual, strict=True)]
        ):
            rows.append(["  its baseline", *own])
    return ["", *table(rows + [["real speech", *usual]] * any(usual))] if shown else []


def _value(estimate: Estimate | None) -> str:
    return number(estimate.value) if estimate else ""


def _user_score(name: str, result: SetResult) -> Scores:
    score = result.scores[name]
    return (score.mean, score.real_mean if known(score.real_mean.value) else None) if score.clips else None


def _brackets(estimate: Estimate, signed: bool = False) -> str:
    if not (known(estimate.low) and known(estimate.high)):
        return ""
    return f"[{number(estimate.low, signed)},{number(estimate.high, signed)}]"


def _verdict(result: SetResult, faulty: pd.DataFrame) -> list[str]:
    lines = paragraph(f"{result.name} ({counted(result.clips, 'clip')}): {result.verdict}", "", "  ")
    for part, f1 in result.similarity.by.items() if result.similarity else ():
        lines += paragraph(f"{part}: F1 {number(f1.value)} {_brackets(f1)}", "  ")
    for finding in result.findings:
        lines += paragraph(f"{finding.code}: {finding.message}", "  ! ")
    for code in result.undecided:
        lines += paragraph(f"{code} is undecided. {result.undecided_reasons.get(code, '')}", "  ? ")
    for clip in faulty.head(_FAULTY_CLIPS).itertuples():
        lines += paragraph(f"{basename(clip.path)}: {clip.fault_details}", "  - ")  # noqa: PTH119 (a mere name)
    if len(faulty) > _FAULTY_CLIPS:
        lines.append(f"  - {len(faulty) - _FAULTY_CLIPS:,} more have `faults` in clips.csv.")
    lines += loudness_lines(result) + rating_lines(result)
    for note in result.notes + _skipped(result.skipped):
        lines += paragraph(note, "  Note: ", "    ")
    return lines


def _not_measured(results: Sequence[SetResult]) -> list[str]:
    """Say once for each score which column would add it."""
    lines = []
    for name, title in _MEASURES.items():
        reasons = [each.not_measured.get(name) for each in results]
        for reason in dict.fromkeys(filter(None, reasons)):
            some = (
                ""
                if reasons.count(reason) == len(results)
                else f" of {counted(reasons.count(reason), 'set')}"
            )
            lines += paragraph(f"Not measured: {title}{some}. {reason}", "", "  ")
    return lines


def _skipped(skipped: list[dict[str, str]]) -> list[str]:
    return [f"Skipped {counted(len(skipped), 'bad clip')}, listed in the report."] if skipped else []


def _comparisons(comparisons: list[Comparison]) -> list[str]:
    """List the clear differences. UAR and CER are left to the report where F1 and WER say much the same."""
    measures = {each.measure for each in comparisons}
    clear = [
        each
        for each in comparisons
        if each.verdict != "too close to call"
        and {"uar": "f1", "cer": "wer"}.get(each.measure) not in measures
    ]
    if not clear:
        return ["Every comparison between the sets is too close to call."]
    lines = [line for each in clear[:_MOST_COMPARISONS] for line in paragraph(each.summary, "", "  ")]
    more = len(clear) - _MOST_COMPARISONS
    return lines + [f"The report lists {counted(more, 'more clear difference')}."] * (more > 0)
