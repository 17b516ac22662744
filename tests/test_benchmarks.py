"""Every script of benchmarks/ runs at a tiny size: `pytest -m benchmarks`. benchmarks/tiny.py says how.

To be quick, the scripts and the processes that they would start all run in this process, with one cache.
"""

import ast
import contextlib
import io
import os
import runpy
import shlex
import sys
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest
import soundfile

from protovox.cli.app import app

pytestmark = pytest.mark.benchmarks

FOLDER = Path(__file__).parents[1] / "benchmarks"
MODULES = {path.stem: ast.parse(path.read_bytes()) for path in sorted(FOLDER.glob("*.py"))}
PEERS = {"piper", "audiomentations", "fadtk", "easyfsl", "ffmpeg", "ctranslate2"}  # which CI does not install
# The rows that are kept, how many for each speaker and class, and the part of each clip in seconds.
SAMPLES = {
    "emodb": ("speaker in ['03', '08', '09', '14', '15', '16']", 2, (0, 0.7)),
    "fsdd": ("label < '6'", 2, (0, 0.5)),
    "ravdess": (
        "(speaker < '07' or speaker > '22') and label in ['anger', 'calm', 'neutral']",
        3,
        (1.3, 1.9),
    ),
}


def tiny_runs(module):
    for statement in module.body:
        if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == "TINY_RUNS":
            return ast.literal_eval(statement.value)
    return []


def script(path, arguments):
    with mock.patch.object(sys, "argv", [str(path), *arguments]):
        runpy.run_path(str(path), run_name="__main__")


def python_in_this_process(arguments, folder=None, cache=None, python=sys.executable):
    """In place of `timing.timed_python`."""
    if python != sys.executable:
        pytest.skip(f"The rest needs the peers' own environment: {python}")
    first, *rest = map(str, arguments)
    with contextlib.chdir(folder or "."), contextlib.redirect_stdout(io.StringIO()) as output:
        if [first, *rest[:1]] == ["-m", "protovox"]:
            assert not app(rest[1:], standalone_mode=False)
        elif first == "-c":
            exec(rest[0], {})
        else:
            script(first, rest)
    return 1.0, 1.0, output.getvalue().strip()


@pytest.fixture(scope="module")
def tiny_data(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    for name, (kept, takes, (start, end)) in SAMPLES.items():
        rows = pd.read_csv(data / name / "metadata.csv", dtype=str).query(kept)
        rows = rows.groupby(["speaker", "label"]).head(takes)
        for path in rows.path:
            samples, rate = soundfile.read(data / name / path)
            (folder / name / path).parent.mkdir(parents=True, exist_ok=True)
            with (folder / name / path).open("wb") as file:
                soundfile.write(file, samples[int(start * rate) : int(end * rate)], rate)
        rows.to_csv(folder / name / "metadata.csv", index=False)
        if name == "emodb":
            phones = pd.read_csv(data / "emodb/phones.csv", dtype={"speaker": str})
            phones = phones[phones.path.isin(rows.path) & (phones.end < end)]
            common = phones.label.isin(phones.label.value_counts().index[:4])
            phones[common].to_csv(folder / "emodb/phones.csv", index=False)
    for corpus in data.iterdir():
        if corpus.name not in SAMPLES:
            (folder / corpus.name).symlink_to(corpus)
    return folder


@pytest.fixture(scope="module")
def timing(tiny_data):
    """The benchmarks' `timing` module, imported at the tiny size. Their modules are forgotten afterwards."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PROTOVOX_TINY_BENCHMARKS", "1")
        patch.setenv("PROTOVOX_TEST_DATA", str(tiny_data))
        patch.syspath_prepend(FOLDER)
        yield __import__("timing")
    for name in MODULES:
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    ("name", "arguments"), [(name, line) for name, module in MODULES.items() for line in tiny_runs(module)]
)
def test_the_script_runs_and_prints_a_figure(
    name, arguments, timing, tiny_data, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(timing, "timed_python", python_in_this_process)
    monkeypatch.setattr(timing, "in_new_process", lambda function, *arguments: function(*arguments))
    try:
        with mock.patch.dict(os.environ):
            script(FOLDER / f"{name}.py", [word.format(data=tiny_data) for word in shlex.split(arguments)])
    except (ModuleNotFoundError, FileNotFoundError) as error:
        missing = error.name if isinstance(error, ImportError) else error.filename
        if missing not in PEERS:
            raise
        pytest.skip(f"The rest needs {missing}, which is not installed.")
    assert any(letter.isdigit() for letter in capsys.readouterr().out)


def test_every_file_has_tiny_runs_or_serves_another():
    used = set()
    for name, module in MODULES.items():
        for node in ast.walk(module):
            if isinstance(node, ast.ImportFrom):
                used |= {node.module}
            elif isinstance(node, ast.Import):
                used |= {alias.name for alias in node.names}
            elif isinstance(node, ast.Constant) and node.value != f"{name}.py":  # started as a process
                used |= {other for other in MODULES if node.value == f"{other}.py"}
    forgotten = [name for name, module in MODULES.items() if not tiny_runs(module) and name not in used]
    assert not forgotten, "Give these a list of TINY_RUNS: see benchmarks/tiny.py."


def test_a_real_process_is_timed(timing, tmp_path):
    program = "import os; room = b'x' * 50_000_000; print(os.environ['PROTOVOX_CACHE'], os.getcwd())"
    seconds, peak_gb, output = timing.timed_python(["-c", program], tmp_path, "here")
    assert seconds > 0 and peak_gb > 0.05 and output == f"here {tmp_path}"
    assert timing.in_new_process(os.getppid) == os.getpid()
