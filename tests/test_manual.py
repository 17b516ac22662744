"""The manual's examples work as written, and its links and names exist.

A page's `sh` and `python` blocks run in order, in one folder and one namespace. A block with
`<!-- not run -->` on the line above it is only checked against the options and the functions' signatures.
"""

import ast
import glob
import inspect
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest
import soundfile
import typer
from typer.testing import CliRunner

import protovox
from protovox.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^(<!-- not run -->\n+)? *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
COMMAND = typer.main.get_command(app)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """The corpora that docs/data.md names, cut from the demo's speech."""
    folder = tmp_path_factory.mktemp("manual")
    shipped = ROOT / "src/protovox/evaluation/demo_corpus"
    clips = pd.read_csv(shipped / "clips.csv")
    clips = clips[clips.label != "down"].assign(path=lambda rows: rows.index.map("{:03}.wav".format))
    clips["sex"] = clips.speaker.str.contains("ljspeech|cori|slt|-f").map({True: "female", False: "male"})
    take, known = clips.groupby(["speaker", "label"]).cumcount(), clips.group == "reference"
    voices = {name: soundfile.read(shipped / f"{name}.opus") for name in clips.speaker.unique()}
    corpora = {
        "real": clips[known & (take < 3)],
        "tts": clips[~known & (take < 2)],
        "gan": clips[~known & (take == 2)],
        "new": clips[~known & (take == 3)],
    }
    for name, rows in corpora.items():
        (folder / name).mkdir()
        for row in rows.itertuples():
            samples, rate = voices[row.speaker]
            soundfile.write(folder / name / row.path, samples[row.first_sample : row.end_sample], rate)
        rows[["path", "label", "speaker", "sex"]].to_csv(folder / name / "metadata.csv", index=False)
    for name, path in zip(("a.wav", "b.wav"), corpora["new"].path, strict=False):
        shutil.copy(folder / "new" / path, folder / name)

    rows = pd.concat(corpora[name].assign(path=f"{name}/" + corpora[name].path) for name in ("real", "tts"))
    rows[["path", "label", "speaker", "sex"]].assign(start=0.1, end=0.3).to_csv(
        folder / "phones.csv", index=False
    )
    person = pd.factorize(rows.speaker)[0]
    rows[["path", "speaker"]].assign(
        label=[("control", "patient")[n % 2] for n in person],
        site=[("north", "south", "west")[n // 2 % 3] for n in person],
        task=["read" if word == "up" else "free" for word in rows.label],
        severity=[("none", "mild", "severe")[n % 3] for n in person],
        intelligibility=100 - 7 * person,
    ).to_csv(folder / "patients.csv", index=False)
    return folder


def text(page):
    return page.read_text(encoding="utf-8")


def prose(page):
    return BLOCK.sub("", text(page))


def lines(script):
    """Each line of a shell script, with its words. An operator such as && or > is a word."""
    for line in script.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        if words := list(lexer):
            yield line, words


def run_shell(script):
    for line, words in lines(script):
        if words[0] == "protovox" and not re.search(r"[|&;<>$]", line.partition(" #")[0]):
            expanded = [path for word in words[1:] for path in sorted(glob.glob(word)) or [word]]  # noqa: PTH207
            result = CliRunner().invoke(app, expanded, catch_exceptions=False)
            assert result.exit_code == 0, f"{line}\n{result.output}"
        else:
            path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
            subprocess.run(line, shell=True, check=True, env=os.environ | {"PATH": path})


def check_shell(script):
    extras = tomllib.loads(text(ROOT / "pyproject.toml"))["project"]["optional-dependencies"]
    for asked in re.findall(r"\.\[(.+?)\]", script):
        assert set(asked.split(",")) <= set(extras)
    for _, words in lines(script):
        for start in (n + 1 for n, word in enumerate(words) if Path(word).name == "protovox"):
            end = next((n for n in range(start, len(words)) if words[n][:1] in "|&;<>"), None)
            command, arguments = COMMAND, words[start:end]
            while hasattr(command, "commands"):
                command = command.commands[arguments.pop(0)]
            command.make_context(command.name, arguments)


def check_python(source):
    for call in ast.walk(ast.parse(source)):
        if isinstance(call, ast.Call) and (name := re.fullmatch(r"protovox\.(\w+)", ast.unparse(call.func))):
            keywords = {keyword.arg: None for keyword in call.keywords if keyword.arg}
            inspect.signature(getattr(protovox, name[1])).bind(*call.args, **keywords)


def options(command):
    own = {name for parameter in command.params for name in (*parameter.opts, *parameter.secondary_opts)}
    return own.union(*map(options, getattr(command, "commands", {}).values()))


def anchors(page):
    titles = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@each_page
def test_examples_work_as_written(page, inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "work"))
    namespace = {"__name__": "__main__"}
    for not_run, language, source in BLOCK.findall(text(page)):
        assert language in ("sh", "python", "csv", "json", "text"), f"Name this block's language:\n{source}"
        if language == "sh":
            (check_shell if not_run else run_shell)(source)
        elif language == "python" and not_run:
            check_python(source)
        elif language == "python":
            exec(compile(source, f"a block of {page.name}", "exec"), namespace)


@each_page
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)(.+?)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


@each_page
def test_options_and_scripts_that_are_named_exist(page):
    for script in re.findall(r"(?:benchmarks|scripts|tests)/[a-z_]+\.py", text(page)):
        assert (ROOT / script).exists()
    spans = re.findall(r"`(.+?)`", prose(page))
    ours = [span for span in spans if span.startswith(("--", "protovox ", *COMMAND.commands))]
    named = {option for span in ours for option in re.findall(r"--[a-z][a-z-]*", span)}
    assert named <= options(COMMAND) | {"--help"}


def test_the_readme_leads_to_every_page():
    assert [page.name for page in PAGES[1:] if f"{page.name})" not in text(PAGES[0])] == []


def test_the_python_page_has_every_public_name():
    assert set(protovox.__all__) <= set(re.findall(r"`(\w+)[(`]", prose(ROOT / "docs/python.md")))


@pytest.mark.parametrize(
    ("check", "example", "message"),
    [
        (check_shell, "pip install . && bin/protovox demo --no-such-option", "No such option"),
        (check_shell, "torchrun -m protovox wavegan teach real/", "teach"),
        (check_python, "protovox.fit('real/', shots=3)", "shots"),
        (run_shell, "protovox fit nowhere/ --out model", "does not exist"),
    ],
)
def test_a_wrong_example_is_noticed(check, example, message):
    with pytest.raises(Exception, match=message):
        check(example)
