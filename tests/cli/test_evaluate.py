import json
import subprocess
import sys

import pandas as pd
import pytest

import protovox


def run(*arguments, cwd=None):
    command = [sys.executable, "-m", "protovox", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, check=False)


@pytest.fixture
def manifests(data, tmp_path):
    rows = pd.read_csv(data / "fsdd/metadata.csv", dtype=str)[:360:3]
    rows["path"] = [str(data / "fsdd" / path) for path in rows.path]
    real = rows.speaker < "m"
    rows[real].to_csv(tmp_path / "real.csv", index=False)
    rows[~real & (rows.label != "0")].to_csv(tmp_path / "new.csv", index=False)
    return tmp_path


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "protovox", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "evaluate" in done.stdout
    assert "typer" in imported
    assert not imported & {"torch", "pandas", "numpy"}


def test_the_command_gives_pythons_report_and_gates_on_the_named_findings(manifests):
    passed = run("evaluate", "real.csv", "new.csv", "--seed", 3, "--fail-on", "copied", cwd=manifests)
    assert passed.returncode == 0, passed.stderr
    written = json.loads((manifests / "protovox-report/report.json").read_text())
    expected = protovox.evaluate(manifests / "real.csv", manifests / "new.csv", seed=3).report
    assert written == expected
    failed = run("evaluate", "real.csv", "new.csv", "--fail-on", "copied,missing_class", cwd=manifests)
    assert (failed.returncode, "missing_class" in failed.stderr) == (1, True)


def test_an_undecided_check_fails_the_gate(manifests):
    pd.read_csv(manifests / "new.csv", dtype=str)[:2].to_csv(manifests / "two.csv", index=False)
    done = run("evaluate", "real.csv", "two.csv", "--fail-on", "collapsed", cwd=manifests)
    assert (done.returncode, "collapsed (undecided)" in done.stderr) == (1, True)


@pytest.mark.parametrize(
    ("row", "option", "named"),
    [
        ("gone.wav,1,x", "copied", "gone.wav"),
        ("{first},eleven,x", "copied", "eleven"),
        ("", "copeid", "copeid"),
    ],
)
def test_bad_input_gives_one_message_before_the_encoder_is_loaded(manifests, row, option, named):
    first = pd.read_csv(manifests / "real.csv").path[0]
    with (manifests / "new.csv").open("a") as file:
        print(row.format(first=first), file=file)
    done = run(
        "evaluate", "real.csv", "new.csv", "--fail-on", option, "--encoder", "no such model", cwd=manifests
    )
    assert (done.returncode, done.stdout, done.stderr.count("Error")) == (2, "", 1)
    assert named in done.stderr
    assert not (manifests / "protovox-report").exists()
