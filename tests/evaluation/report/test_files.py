import json
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from rich.cells import cell_len

from protovox.corpus.load import load_corpus
from protovox.errors import InputError
from protovox.evaluation.report.result import Evaluation


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_json_file_is_the_report_and_has_the_promised_keys(odd, tmp_path):
    odd.save(tmp_path)
    report = json.loads((tmp_path / "report.json").read_bytes(), parse_constant=pytest.fail)
    assert report == odd.report
    assert report["format_version"] == 1
    (result,) = report["candidates"]
    f1 = odd.candidates[0].similarity.f1
    assert result["similarity"]["f1"] == {"value": f1.value, "low": f1.low, "high": f1.high}
    assert {"novelty", "spread", "per_class"} <= result["diversity"].keys()
    assert {"gain", "effect"} <= result["plausibility"].keys()
    assert list(result["similarity"]["per_class"]) == odd.classes


def test_no_cell_of_the_clip_table_is_a_formula(odd, tmp_path):
    odd.save(tmp_path)
    clips = pd.read_csv(tmp_path / "clips.csv", dtype=str, keep_default_na=False)
    assert list(clips) == list(odd.clips)
    assert "'=1+1" in set(clips["label"])
    assert not clips.map(lambda cell: cell.startswith("=")).any(axis=None)


def test_the_manual_lists_every_file_and_every_column_of_the_clip_table(odd, tmp_path):
    manual = (Path(__file__).parents[3] / "docs/report.md").read_text()
    odd.save(tmp_path)
    assert [column for column in odd.clips if f"`{column}`" not in manual] == []
    names = {path.name.replace("x-script-b", "NAME") for path in files(tmp_path)}
    assert [name for name in names if f"{name}`" not in manual] == []


def test_fold_manifests_stay_in_the_folder_and_read_back_as_the_folds(odd, tmp_path):
    odd.save(tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    (folder,) = (tmp_path / "out/folds").iterdir()
    real, candidates = odd.corpora
    (folds,) = odd.folds
    assert len(list(folder.iterdir())) == len(folds) > 1
    for number, fold in enumerate(folds, 1):
        train, test = (load_corpus(folder / f"fold-{number}/{side}.csv") for side in ("train", "test"))
        for column in ("path", "label"):
            expected = [*real.column(column)[fold.train], *candidates.column(column)[fold.candidates]]
            assert list(train.column(column)) == expected
            assert list(test.column(column)) == list(real.column(column)[fold.test])


def test_saving_over_an_earlier_run_leaves_none_of_its_folds_or_figures(odd, tmp_path):
    real, candidates = odd.corpora
    corpora, folds = [real, replace(candidates, name="other")], [odd.folds[0][:1]]
    later = replace(odd, corpora=corpora, folds=folds)
    odd.save(tmp_path / "used")
    (tmp_path / "used/figures/mine.svg").write_text("mine")
    Evaluation.check_out(tmp_path / "used")
    later.save(tmp_path / "used")
    later.save(tmp_path / "fresh")
    (tmp_path / "fresh/figures/mine.svg").write_text("mine")
    assert files(tmp_path / "used") == files(tmp_path / "fresh")
    assert [path.name for path in (tmp_path / "used/folds").iterdir()] == ["1-other"]


@pytest.mark.parametrize(
    "name",
    [
        "report.html",
        "clips.csv",
        "scores.tex",
        "figures",
        "figures/map-1-x-script-b.svg",
        "folds",
        "folds/1-x-script-b/fold-2/test.csv",
    ],
)
def test_a_users_file_is_never_replaced_and_is_noticed_beforehand(odd, tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("mine")
    for attempt in (Evaluation.check_out, odd.save):
        with pytest.raises(InputError, match="--out"):
            attempt(tmp_path)
    assert list(files(tmp_path).values()) == [b"mine"]


def test_the_terminal_and_the_notebook_show_scores_and_verdicts(odd):
    (result,) = odd.candidates
    assert max(map(cell_len, str(odd).splitlines())) <= 80
    for shown in (" ".join(str(odd).split()), odd._repr_html_()):
        assert f"{result.similarity.f1.value:.2f}" in shown
        assert f"{result.diversity.novelty.value:.2f}" in shown
    assert result.verdict in " ".join(str(odd).split())
    assert "../x&lt;/script&gt;" in odd._repr_html_()
    assert "script>" not in odd._repr_html_()
