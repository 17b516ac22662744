import re
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import pandas as pd
import pytest

from protovox.evaluation.report.paper import latex_text, scores_latex
from protovox.evaluation.report.view import View

NAMES = ["[a_b] 5% & \\x {y} ~^#$ <|>", "*é--怒\x00ą"]


def renamed(evaluation, names):
    results = [replace(each, name=name) for each, name in zip(evaluation.candidates, names, strict=True)]
    return replace(evaluation, candidates=results, ranking=names, comparisons=[])


def test_the_csv_file_has_the_reports_scores_for_each_set_and_real_speech(unlabelled, tmp_path):
    unlabelled.save(tmp_path)
    table = pd.read_csv(tmp_path / "scores.csv", index_col="set")
    assert list(table.index) == [*unlabelled.ranking, unlabelled.real.name]
    for result in unlabelled.candidates:
        row, wer = table.loc[result.name], result.words.wer
        assert list(row[["wer", "wer_low", "wer_high"]]) == pytest.approx(
            [wer.value, wer.low, wer.high], abs=1e-5
        )
        assert row["speaker_similarity"] == pytest.approx(result.voice.similarity.value, abs=1e-5)
    assert table["wer"].iloc[-1] == pytest.approx(result.words.real_wer.value, abs=1e-5)
    assert list(table["user_wer"][:2]) == [5, 2]
    assert "uar" not in table


def test_names_stay_text_in_the_csv_file(unlabelled, tmp_path):
    renamed(unlabelled, ["=1+1", "@a"]).save(tmp_path)
    assert list(pd.read_csv(tmp_path / "scores.csv")["set"][:2]) == ["'=1+1", "'@a"]


def test_every_special_character_is_escaped_for_latex():
    assert latex_text("a_b 5% & #$ {x}") == r"a\_b 5\% \& \#\$ \{x\}"
    assert latex_text("\\~^") == r"\textbackslash{}\textasciitilde{}\textasciicircum{}"
    assert latex_text("[a] *") == "{[}a{]} {*}"
    assert latex_text("é怒") == r"é\scorechar{怒}{6012}"


def test_every_row_of_the_latex_tables_has_as_many_cells_as_its_heading(unlabelled):
    tables = re.findall(r"\\toprule\n(.*?)\\bottomrule", scores_latex(View(renamed(unlabelled, NAMES))), re.S)
    assert tables
    for table in tables:
        rows = [line for line in table.splitlines() if line != "\\midrule"]
        assert len(rows) == 4 and len({len(re.findall(r"(?<!\\)&", row)) for row in rows}) == 1


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="No pdflatex on PATH.")
@pytest.mark.parametrize("file", ["scores.tex", "paper.tex"])
def test_the_latex_file_compiles_alone_and_in_a_paper(unlabelled, tmp_path, file):
    (tmp_path / "scores.tex").write_bytes(scores_latex(View(renamed(unlabelled, NAMES))).encode())
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{scores}\typeout{On}\end{document}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", file]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert run.returncode == 0 and b"Overfull" not in run.stdout, run.stdout
    assert (b"\nOn\n" in run.stdout) == (file == "paper.tex")


def test_each_figure_stands_alone_and_is_linked_from_the_page(odd, tmp_path):
    page = renamed(odd, ["<a & b>\x00"]).save(tmp_path).read_text()
    texts = {
        path.name: " ".join(ElementTree.parse(path).getroot().itertext())
        for path in (tmp_path / "figures").iterdir()
    }
    kinds = {name.removesuffix(".svg").split("-")[0] for name in texts}
    assert kinds == {"scores", "novelty", "spread", "confusion", "map", "gain"}
    assert all(f'href="figures/{name}"' in page for name in texts)
    assert all("<a & b>" in text for name, text in texts.items() if name != "confusion-real.svg")
    assert "怒り" in texts["map-1-x-script-b.svg"] and "the control" in texts["gain-1-x-script-b.svg"]
    assert not any("var(--" in path.read_text() for path in (tmp_path / "figures").iterdir())


def test_the_methods_name_the_versions_and_only_what_was_measured(odd, unlabelled, tmp_path):
    for evaluation, measured, absent in ((odd, "UAR", "WER"), (unlabelled, "WER", "UAR")):
        evaluation.save(tmp_path)
        methods = (tmp_path / "methods.txt").read_text()
        assert all(evaluation.settings[key] in methods for key in ("version", "encoder"))
        assert measured in methods and absent not in methods
