import json
import re
import shutil
from importlib.resources import files

import pytest
from typer.testing import CliRunner

from protovox.cli.app import app
from protovox.evaluation.findings import all_checks


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The demo's folder, moved since it was made, and what the command printed."""
    out = tmp_path_factory.mktemp("demo") / "out"
    run = CliRunner().invoke(app, ["demo", "--out", str(out)], catch_exceptions=False)
    assert run.exit_code == 0, run.output
    return shutil.move(out, out.with_name("moved")), run.stdout


def test_each_set_gets_the_finding_for_its_planted_fault(demo):
    report = json.loads((demo[0] / "report.json").read_bytes())
    found = {each["name"]: {one["code"]: one for one in each["findings"]} for each in report["candidates"]}
    found["noisy"].pop("off_label", None)  # noise may also hide the words
    assert {name: list(findings) for name, findings in found.items()} == {
        "new-voices": [],
        "swapped-labels": ["off_label"],
        "copies": ["copied"],
        "one-take": ["collapsed"],
        "noisy": ["unlike_real"],
        "broken": ["broken", "wrong_words"],
    }
    assert sorted(found["swapped-labels"]["off_label"]["classes"]) == ["left", "right"]
    assert report["candidates"][0]["undecided"] == []
    (f1,) = (
        each
        for each in report["comparisons"]
        if [each[key] for key in ("first", "second", "measure")] == ["new-voices", "noisy", "f1"]
    )
    assert f1["verdict"] == "better"


def test_the_report_calls_its_speech_synthetic_and_plays_it_wherever_the_folder_goes(demo, open_page):
    page = open_page(demo[0] / "report.html")
    assert "all its speech is synthetic" in page.inner_text("main")
    assert "synthetic" in demo[1]
    assert re.search("new-voices beats noisy on [^.]*F1", page.inner_text("#comparisons"))
    page.locator("[id$=-copied] .beside .clip").first.click()
    page.wait_for_selector(".playing", state="detached")
    assert page.evaluate("() => document.querySelector('audio').ended")
    assert page.errors == []


@pytest.mark.parametrize("width", [1280, 390])
def test_the_first_screen_names_every_verdict_and_holds_every_main_score(demo, open_page, width):
    report, page = json.loads((demo[0] / "report.json").read_bytes()), open_page(demo[0] / "report.html")
    page.set_viewport_size({"width": width, "height": 720})
    assert page.locator("#overview tbody .name a").all_inner_texts() == [*report["ranking"], "Real speech"]
    for result in report["candidates"]:
        row = page.locator("#overview tbody tr").nth(report["ranking"].index(result["name"]))
        verdicts = [all_checks()[finding["code"]].title for finding in result["findings"]]
        assert row.locator(".bad, .good").all_inner_texts() == (verdicts or ["No set-wide fault"])
    corners = page.locator("#overview :is(a, .score)").evaluate_all(
        "parts => parts.map(part => part.getBoundingClientRect()).map(box => [box.right, box.bottom])"
    )
    assert all(right <= width and bottom <= 720 for right, bottom in corners)
    page.click("#overview >> text=Too little variety")
    assert 0 <= page.locator("[id$=-collapsed]").bounding_box()["y"] < 100


def test_the_shipped_speech_is_small():
    sizes = [len(file.read_bytes()) for file in (files("protovox.evaluation") / "demo_corpus").iterdir()]
    assert max(sizes) < 1e6 < sum(sizes) < 2e6
