"""What `protovox.evaluate` returns."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from protovox.corpus.write import write_csv, write_manifest
from protovox.evaluation.report.figures import FIGURE_FILES, figures
from protovox.evaluation.report.folds import FOLD_FILES, fold_manifests
from protovox.evaluation.report.page import full_page, notebook_summary
from protovox.evaluation.report.paper import methods, scores_latex, scores_table
from protovox.evaluation.report.text import summary
from protovox.evaluation.report.view import View
from protovox.evaluation.results import Assessment
from protovox.storage.atomic import StrPath, atomic_folder, check_outputs
from protovox.storage.formats import json_bytes, plain

FORMAT_VERSION = 1
_SECTIONS = (
    "settings",
    "classes",
    "real",
    "candidates",
    "ranking",
    "comparisons",
    "rating_model",
    "not_checked",
)
_REPLACED = [*FOLD_FILES, *FIGURE_FILES]  # the files whose names change from run to run


class Evaluation(Assessment):
    """Scores, findings and verdicts for each candidate set. Print it, show it in a notebook, or `save` it.

    `real`, `candidates` and `comparisons` are the sections of `report.json`, and `clips` is `clips.csv`.
    """

    @cached_property
    def report(self) -> dict[str, Any]:
        """The content of `report.json`."""
        sections = plain({name: getattr(self, name) for name in _SECTIONS})
        for result in sections["candidates"]:  # as for any other score that is null
            result |= {f"{name}_reason": reason for name, reason in result["not_measured"].items()}
        return {"format_version": FORMAT_VERSION, **sections}

    def __repr__(self) -> str:
        return summary(self)

    def _repr_html_(self) -> str:
        return notebook_summary(View(self))

    @staticmethod
    def check_out(out: StrPath, inputs: Iterable[object] = ()) -> None:
        """Raise an `InputError` if saving to `out` would fail, or would replace one of the run's `inputs`."""
        folder = Path(out).expanduser()
        names = ["report.html", "report.json", "clips.csv", "scores.csv", "scores.tex", "methods.txt"]
        names += ["figures/scores.svg", "folds/1-set/fold-1/train.csv"]
        earlier = [path for pattern in _REPLACED for path in folder.glob(pattern)]
        check_outputs([*(folder / name for name in names), *earlier], inputs=inputs)

    def save(self, out: StrPath, embed_audio: bool = False) -> Path:
        """Write the page, its data, the files for a paper and the folds into `out`; return the page's path.

        The page links to the audio where it lies. With `embed_audio` it holds the clips that it can play, so
        whoever gets the page gets that speech.
        """
        folder = Path(out).expanduser().resolve()
        view = View(self)
        texts = figures(view)
        texts["report.html"] = full_page(view, folder, embed_audio, texts)
        texts |= {"scores.tex": scores_latex(view), "methods.txt": f"{methods(view)}\n"}
        scores = scores_table(view)
        with atomic_folder(folder, replaces=_REPLACED) as stage:
            (stage / "figures").mkdir(exist_ok=True)
            for name, text in texts.items():
                (stage / name).write_bytes(text.encode())
            write_csv(scores, stage / "scores.csv")
            (stage / "report.json").write_bytes(json_bytes(self.report))
            write_csv(self.clips, stage / "clips.csv")
            for path, table in fold_manifests(self, stage):
                write_manifest(table, stage / path)
        return folder / "report.html"
