"""The files for a paper: the scores as CSV and as LaTeX, and a paragraph on the methods."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from importlib.metadata import version

import pandas as pd

from protovox.evaluation.report.score_table import REALISM, Column, caveats
from protovox.evaluation.report.view import View
from protovox.evaluation.results import SetResult
from protovox.evaluation.scores.columns import MEASURE_PREFIX
from protovox.stats.intervals import Estimate
from protovox.terminal import layer_names
from protovox.text import counted, joined, printable

_MOST_COLUMNS = 5  # of scores in one LaTeX table, which then fits the text width of the article class
_LONG_NAME = 16  # characters, beyond which the names' column wraps
_CSV_NAMES = {"voice": "speaker_similarity", "faults": "faulty_share"}  # the others are the scores' own
_LATEX = {
    **{sign: f"\\{sign}" for sign in "_%&#${}"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # which `\\` or a rule would otherwise take for its argument
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "−": "$-$",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\texttt{\char18}",
}
_ACCENTS = "\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327"  # that every LaTeX font encoding can set
_OPENING = r"""% \input this file in a document that loads booktabs, or compile it alone to see it.
\expandafter\ifx\csname @nodocument\endcsname\relax\def\scoresend{}\else
\documentclass{article}\usepackage{booktabs}\begin{document}\def\scoresend{\end{document}}\fi
% A score above its interval. To leave the intervals out, first \newcommand{\scorecell}[2]{#1}.
\providecommand{\scorecell}[2]{%
  \begin{tabular}[t]{@{}c@{}}#1\\[-2pt]{\scriptsize #2}\rule[-5pt]{0pt}{0pt}\end{tabular}}
% A character that only XeLaTeX or LuaLaTeX can set.
\providecommand{\scorechar}[2]{\ifdefined\Umathchar #1\else[U+#2]\fi\allowbreak}"""


def scores_table(view: View) -> pd.DataFrame:
    """Return `scores.csv`: a row for each set, the best first, and one for real speech."""
    real = view.assessment.real
    rows: list[dict[str, object]] = [
        {"set": each.name, "role": "candidate", "rank": str(rank), "clips": each.result.clips}
        | {"findings": ";".join(finding.code for finding in each.result.findings)}
        for rank, each in enumerate(view.sets, 1)
    ]
    rows.append({"set": real.name, "role": "real", "rank": "", "clips": real.clips, "findings": ""})
    table = pd.DataFrame(rows)
    for column in view.columns:
        cells = [column.cells.get(each.name) for each in view.sets]
        scores = [*(cell and cell.own for cell in cells), column.real]
        parts = {"": [s and s.value for s in scores]}
        parts |= {"_low": [s and s.low for s in scores], "_high": [s and s.high for s in scores]}
        if column.real and not column.real_is_defined:
            parts["_real"] = [*(cell and cell.real and cell.real.value for cell in cells), None]
        name = _CSV_NAMES.get(column.score.name, column.score.name.removeprefix(MEASURE_PREFIX))
        while any(name + suffix in table for suffix in parts):  # a user's column with the name of another
            name = f"user_{name}"
        for suffix, values in parts.items():
            table[name + suffix] = pd.Series(values, dtype=float)
    return table


def scores_latex(view: View) -> str:
    """Return `scores.tex`. Scores that are too many for the width of a page go on in a further table."""
    size = math.ceil(len(view.columns) / math.ceil(len(view.columns) / _MOST_COLUMNS))
    lines = [_OPENING]
    for number, first in enumerate(range(0, len(view.columns), size), 1):
        lines += _table(view, view.columns[first : first + size], number)
    return "\n".join([*lines, "\\scoresend", ""])


def latex_text(text: str) -> str:
    """Write text so that LaTeX prints it as it is."""
    return "".join(map(_character, unicodedata.normalize("NFC", printable(text)))).replace("--", "-{}-{}")


def methods(view: View) -> str:
    """Describe how the scores were made, with the versions and settings that would repeat them."""
    real, settings = view.assessment.real, view.assessment.settings
    results = [each.result for each in view.sets]
    sizes = {"clip": real.clips, "speaker": real.speakers, "class": len(view.assessment.classes)}
    details = [
        layer_names(settings["layers"]) if settings.get("layers") else "",
        settings.get("precision", ""),
        f"weights {settings['weights'][:12]}" if settings.get("weights") else "",
    ]
    encoder = settings.get("encoder") or "a model of our own"
    encoder += f" ({', '.join(filter(None, details))})" if any(details) else ""
    same = [result.name for result in results if result.similarity and result.yardstick == "same_speakers"]
    imitators = joined(same) if same and real.folds in ("speaker", "voice") else ""
    sentences = [
        f"We evaluated {counted(len(results), 'set')} of speech with Protovox {settings['version']} (PyTorch "
        f"{version('torch')}, seed {settings['seed']}) against the real corpus {real.name} "
        f"({', '.join(counted(count, noun) for noun, count in sizes.items() if count)}).",
        f"The clips were embedded with {encoder}.",
        f"Real clips were scored in the same way as the sets, while held out by {real.folds}.",
        imitators and f"For {imitators}, the baseline of class scores is held-out clips of the same voices.",
        *dict.fromkeys(sentence for result in results for sentence in _measures(result, view)),
        "Intervals are 95% jackknife intervals over speakers or, where a set has too few, over its sentences "
        "or clips.",
    ]
    if view.assessment.comparisons:
        sentences.append(
            "Sets were compared by two-sided t-tests at the 5% level, paired by sentence where they read the "
            "same ones, with Holm's correction for the pairs of sets on each score."
        )
    return printable(" ".join(filter(None, sentences)))


def _measures(result: SetResult, view: View) -> Iterator[str]:
    if result.faults:
        yield "A clip counts as faulty if it exceeds a limit that was set on the real corpus."
    if words := result.words:
        yield (
            f'WER and CER are those of {words.recogniser} (language "{words.language}", greedy decoding) '
            "after text normalisation."
        )
    if voice := result.voice:
        space = (
            f"embeddings of {voice.speaker_encoder}"
            if voice.speaker_encoder
            else "a space fitted on the real corpus (not comparable with trained speaker models)"
        )
        target = (
            "its reference recording"
            if voice.compared_with == "reference"
            else "the mean of its speaker's real clips"
        )
        yield f"Speaker similarity is the cosine between a clip and {target}, in {space}."
    if REALISM in {column.score for column in view.columns}:
        yield (
            "Realism is how well frames of the real corpus explain a clip's frames, scaled so that held-out "
            "real speech scores 1."
        )
    if result.similarity:
        yield (
            f"UAR and macro F1 are those of the nearest class prototype of real speech, by "
            f"{view.assessment.settings['distance'].capitalize()} distance."
        )
    if result.plausibility:
        yield "Training gain is the change in F1 on held-out real speech when the set is added to training."
    yield "Novelty and spread are scaled so that real speech scores 1."


def _table(view: View, columns: Sequence[Column], number: int) -> list[str]:
    real = view.assessment.real
    others = [
        f"{column.value(baseline)} on {column.score.in_sentence} for {each.name}"
        for column in columns
        for each in view.sets
        if (baseline := column.other_baseline(each.name))
    ]
    caption = f"{'Further scores' if number > 1 else 'Scores'} with 95\\% intervals. "
    caption += f"Real speech is held-out clips of the corpus ``{latex_text(real.name)}''."
    if others:
        caption += " $^\\dagger$Under that system's conditions, real speech scores "
        caption += f"{latex_text(joined(others))}."
    if doubts := caveats(columns):
        caption += f" $^\\ddagger${latex_text(' '.join(doubts))}"
    is_long = max(len(each.name) for each in view.sets) > _LONG_NAME
    rows = [
        _row(_name(each.name, is_long), [_set_cell(column, each.name) for column in columns])
        for each in view.sets
    ]
    return [
        "\\begin{table*}",
        "\\centering\\footnotesize\\setlength{\\tabcolsep}{4pt}",
        f"\\caption{{{caption}}}\\label{{tab:protovox-{number}}}\\smallskip",
        f"\\begin{{tabular}}{{{'p{8em}' if is_long else 'l'}{'c' * len(columns)}}}",
        "\\toprule",
        _row("System", [_heading(column) for column in columns]),
        "\\midrule",
        *rows,
        "\\midrule",
        _row("Real speech", [_cell(column, column.real) for column in columns]),
        "\\bottomrule",
        "\\end{tabular}",
        "\\end{table*}",
    ]


def _name(name: str, wraps: bool) -> str:
    text = latex_text(name)
    return "\\raggedright " + re.sub("([_/])", r"\1\\allowbreak{}", text) if wraps else text


def _row(name: str, cells: Sequence[str]) -> str:
    return " & ".join([name, *cells]) + " \\\\"


def _heading(column: Column) -> str:
    arrow = {1: "\\,$\\uparrow$", -1: "\\,$\\downarrow$"}.get(column.score.better, "")
    words = [latex_text(word) for word in column.score.title.split(" ", 1)]
    lines = "\\\\".join(words) + arrow
    return f"\\begin{{tabular}}[b]{{@{{}}c@{{}}}}{lines}\\end{{tabular}}" if len(words) > 1 else lines


def _set_cell(column: Column, name: str) -> str:
    if (cell := column.cells.get(name)) is None:
        return "--"
    return _cell(
        column, cell.own, "\\dagger" * bool(column.other_baseline(name)) + "\\ddagger" * bool(cell.caveat)
    )


def _cell(column: Column, estimate: Estimate | None, mark: str = "") -> str:
    if estimate is None or estimate.value is None:
        return "--"
    value = column.value(estimate) + (f"\\rlap{{$^{{{mark}}}$}}" if mark else "")
    ends = column.ends(estimate)
    cell = f"\\scorecell{{{value}}}{{[{', '.join(ends)}]}}" if ends else value
    return cell.replace("−", _LATEX["−"])


def _character(character: str) -> str:
    letter, *accents = list(unicodedata.normalize("NFD", character))
    if character in "ßæøœł−" or (letter.isascii() and len(accents) < 2 and set(accents) <= set(_ACCENTS)):
        return _LATEX.get(character, character)
    return f"\\scorechar{{{character}}}{{{ord(character):04X}}}"
