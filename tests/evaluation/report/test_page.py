import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import soundfile

from protovox.audio.clip import RATE, Clip
from protovox.evaluation.clips.faults import Fault
from protovox.evaluation.report.clip_map import MOST_POINTS
from protovox.evaluation.report.examples import scored_corpora
from protovox.evaluation.results import Finding

PLAYED = """async () => {
    for (let tries = 0; tries < 1000 && document.querySelector(".playing"); tries++)
        await new Promise(wake => setTimeout(wake, 10));
    const { played } = document.querySelector("audio");
    return played.length && [played.start(0), played.end(played.length - 1)];
}"""
CENTRES = """points => points.map(point => point.getBoundingClientRect())
    .map(box => [box.x + box.width / 2, box.y + box.height / 2])"""


def heard(page, clip):
    """Clicks a clip and waits for its end; returns the first and last second that were played."""
    clip.click()
    return page.evaluate(PLAYED)


def with_every_clip(evaluation, clip):
    corpora = evaluation.corpora
    corpora = [replace(corpus, clips=clip and (clip,) * len(corpus)) for corpus in corpora]
    return replace(evaluation, corpora=corpora)


def unfolded(page):
    page.evaluate("document.querySelectorAll('details').forEach(part => (part.open = true))")
    return page


def centre(element):
    box = element.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_the_plots_are_drawn_without_errors_and_odd_names_stay_text(odd, open_page, tmp_path):
    page = unfolded(open_page(odd.save(tmp_path)))
    assert page.locator("#map [data-clip]:visible").count() == len(odd.clips)
    assert page.locator("#map .prototype text").all_text_contents()[1:] == ["=1+1", "怒り"]
    assert page.locator("#scores .dot:visible").count() >= 5
    assert page.locator("#gain circle:visible").count() >= 2
    assert page.locator(".by-class .matrix:visible td").count() == 6
    confusion = page.locator(".confusions table").last
    assert confusion.locator("tbody th").all_inner_texts() == odd.classes
    counts = [int(text or 0) for text in confusion.locator("td:not(.sum)").all_inner_texts()]
    assert counts == np.ravel(odd.candidates[0].similarity.confusion).tolist()
    assert page.inner_text("#overview tbody .name a") == "../x</script><b>"
    assert odd.candidates[0].verdict == page.inner_text(".conclusion").strip()
    assert (page.locator("script").count(), page.locator("img").count(), page.errors) == (2, 0, [])


def test_without_labels_the_table_has_what_applies_and_says_what_would_add_more(
    unlabelled, open_page, tmp_path
):
    page = open_page(unlabelled.save(tmp_path))
    assert page.locator("#overview tbody .name a").all_inner_texts() == ["sound", "faulty", "Real speech"]
    headings = page.locator("#overview thead span.full").all_inner_texts()
    assert {"WER", "Speaker similarity", "wer"} <= set(headings) and "F1" not in headings
    words = unlabelled.candidates[0].words
    rates = page.locator(f"#overview td.score:nth-child({3 + headings.index('WER')}) b").all_inner_texts()
    assert rates[1:] == [f"{words.wer.value:.3f}", f"{words.real_wer.value:.3f}"]
    assert page.inner_text("main").count("add a label column") == 1
    assert page.inner_text(".conclusion").startswith("sound ranks first")
    assert (page.locator("#confusion, #gain").count(), page.errors) == (0, [])


@pytest.mark.parametrize("embed_audio", [False, True])
def test_a_faulty_clip_shows_its_words_plays_from_its_fault_and_has_its_voice_beside_it(
    unlabelled, open_page, tmp_path, embed_audio
):
    table, row = unlabelled.clips.copy(), unlabelled.real.clips + 2
    table.loc[row, "faults"] = "wrong_voice"
    shown = replace(unlabelled, clips=table, faults=unlabelled.faults | {row: [Fault("wrong_voice", "Who?")]})
    page = unfolded(open_page(shown.save(tmp_path, embed_audio)))
    clips = page.locator("#set-1 .finding .example")
    assert "elephants" in " ".join(clips.locator("del").all_inner_texts())
    beside = clips.filter(has_text="Who?").first.locator(".beside", has_text="voice that it should have")
    assert beside.locator(".clip").inner_text().startswith("LJ-")
    clips.filter(has_text="gap.wav").locator("p", has_text="pause").locator(".moment").first.click()
    page.wait_for_function("() => document.querySelector('audio').played.length")
    assert 1 < page.evaluate("document.querySelector('audio').played.start(0)") < 2  # the gap starts at 2 s
    assert page.errors == []


def test_the_map_names_the_nearest_clip_plays_it_and_zooms(odd, open_page, tmp_path):
    page = open_page(odd.save(tmp_path))
    page.set_viewport_size({"width": 800, "height": 900})
    page.click("nav >> text=Map")
    points = page.locator("#map [data-clip]")
    places = np.array(points.evaluate_all(CENTRES))
    gaps = np.triu(np.linalg.norm(places[:-1, None] - places[:-1], axis=2))  # a copy, the last, has no gap
    pair = np.unravel_index(np.where(gaps > 2, gaps, np.inf).argmin(), gaps.shape)
    (under, over), size = (points.nth(int(row)) for row in pair), points.nth(int(pair[1])).bounding_box()
    assert gaps[pair] < size["width"]
    for row in pair:
        page.mouse.move(*places[row])
        assert odd.clips["path"][row].endswith("/" + page.inner_text("#tip").splitlines()[0])
    page.keyboard.down("Control")
    page.mouse.wheel(0, -300)
    page.keyboard.up("Control")
    page.wait_for_selector(".map.zoomed")
    assert np.hypot(*np.subtract(centre(over), centre(under))) > 3 * gaps[pair]
    assert over.bounding_box()["width"] == pytest.approx(size["width"], rel=0.1)
    page.mouse.click(*centre(over))
    seconds = soundfile.info(odd.clips["path"][pair[1]]).duration
    assert page.evaluate(PLAYED) == pytest.approx([0, seconds], abs=0.01)
    page.click("#map >> text=Real only")
    assert page.locator("#map [data-clip]:visible").count() == odd.real.clips


def test_the_keyboard_and_a_finger_reach_intervals_and_points(odd, open_page, browser, tmp_path):
    page, f1 = unfolded(open_page(path := odd.save(tmp_path))), odd.candidates[0].similarity.f1
    page.focus("#overview tbody td.score >> nth=0")
    page.keyboard.press("Tab")
    assert "95% interval" in page.inner_text("#tip")
    page.focus("#map .map")
    named = set()
    for _ in range(4):
        page.keyboard.press("ArrowRight")
        named.add(page.inner_text("#tip"))
    page.keyboard.press("Enter")
    assert len(named) == 4 and page.evaluate(PLAYED)[1] > 0

    with browser.new_context(has_touch=True, viewport={"width": 390, "height": 720}) as phone:
        page = phone.new_page()
        page.goto(path.as_uri())
        page.tap("#overview td[data-tip^=F1] >> nth=0")
        assert f"{f1.low:.2f} to {f1.high:.2f}" in page.inner_text("#tip")
        page.tap("#map summary")
        page.locator("#map [data-clip]").last.tap(force=True)
        assert "predicted as" in page.inner_text("#tip")
        assert unfolded(page).evaluate("document.documentElement.scrollWidth") == 390


def test_printing_opens_the_folded_sections_and_closes_them_again(odd, open_page, tmp_path):
    page = open_page(odd.save(tmp_path))
    folded = page.locator("details:not([open])")
    before = folded.count()
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert folded.count() == 0 < before
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert folded.count() == before


def test_a_copy_plays_beside_its_original_as_do_all_odd_names(odd, open_page, tmp_path):
    page = open_page(odd.save(tmp_path))
    copy, original = page.locator("#set-1-copied .clip:not(.moment)").all()
    assert (copy.inner_text(), original.inner_text()) == ("a#b?.wav", "a#b? 0.wav")
    assert heard(page, copy)[1] == heard(page, original)[1] > 0
    for point in page.locator("#map [data-clip]").all()[1:5]:
        point.dispatch_event("click")
        assert page.evaluate(PLAYED)[1] > 0
    assert page.errors == []


def test_the_examples_of_a_finding_cover_each_of_its_classes(odd):
    clips = scored_corpora(odd)[1]
    of_one_class = clips.corpus.column("path")[clips.corpus.labels == odd.classes[0]].tolist()
    examples = clips.concerned(Finding("off_label", odd.classes, "", "", of_one_class))
    assert [clip["label"] for clip in examples] == odd.classes
    assert examples[0]["path"] == of_one_class[0]


def test_a_segment_plays_from_its_start_to_its_end(odd, open_page, tmp_path):
    soundfile.write(tmp_path / "long.flac", np.sin(np.arange(20 * RATE) / 9) / 2, RATE)
    page = open_page(with_every_clip(odd, Clip(tmp_path / "long.flac", 7.5, 7.8)).save(tmp_path))
    start, end = heard(page, page.locator(".clip:visible").first)
    assert start == pytest.approx(7.5, abs=0.01)
    assert 7.79 < end < 8.5


def test_audio_is_linked_unless_asked_for_and_a_moved_page_says_why_it_is_silent(odd, open_page, tmp_path):
    (tmp_path / "far/away").mkdir(parents=True)
    linked = shutil.copy(odd.save(tmp_path / "linked"), tmp_path / "far/away/linked.html")
    assert "base64" not in linked.read_text()
    page = open_page(linked)
    assert not heard(page, page.locator(".clip:visible").first)
    assert "moved" in page.inner_text("#player")

    embedded = shutil.copy(odd.save(tmp_path / "full", embed_audio=True), tmp_path / "far/away/full.html")
    page = open_page(embedded)
    assert heard(page, page.locator(".clip:visible").first)[1] > 0
    assert "This page contains audio" in page.inner_text("main")


@pytest.mark.parametrize(("clip", "why"), [(None, "embeddings"), (Clip(np.ones(RATE)), "in memory")])
def test_clips_without_a_file_say_so(odd, open_page, tmp_path, clip, why):
    page = open_page(with_every_clip(odd, clip).save(tmp_path))
    page.locator(".clip:visible").first.click()
    assert why in page.inner_text("#player")
    assert page.errors == []


def test_a_large_evaluation_draws_a_sample_but_keeps_every_clip_in_the_table(odd, tmp_path):
    small, times, (result,) = odd, 220, odd.candidates
    rows = np.arange(len(small.clips)).repeat(times)
    large = replace(
        small,
        clips=small.clips.iloc[rows].reset_index(drop=True).assign(faults="silent"),
        faults={row: [Fault("silent", "The clip is silent.")] for row in range(len(rows))},
        coordinates=small.coordinates[rows, :32],
        candidates=[replace(result, faults=replace(result.faults, clips=result.clips * times))],
        prototypes=small.prototypes[:, :32],
        corpora=[corpus.take(np.arange(len(corpus)).repeat(times)) for corpus in small.corpora],
    )
    page = large.save(tmp_path).read_text()
    assert len(re.findall(r'" fill="[^"]+" data-clip=', page)) == MOST_POINTS
    assert f"sample of {MOST_POINTS} of the {len(rows):,} clips" in page
    assert len(page) < 500_000
    assert len(pd.read_csv(tmp_path / "clips.csv", dtype=str)) == len(rows) > 20_000
