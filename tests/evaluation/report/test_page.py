import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import soundfile

from protovox.audio.clip import RATE, Clip
from protovox.evaluation.report.clip_map import MOST_POINTS

PLAYED = """async () => {
    for (let tries = 0; tries < 1000 && document.querySelector(".playing"); tries++)
        await new Promise(wake => setTimeout(wake, 10));
    const { played } = document.querySelector("audio");
    return played.length && [played.start(0), played.end(played.length - 1)];
}"""


def heard(page, clip):
    """Clicks a clip and waits for its end; returns the first and last second that were played."""
    clip.click()
    return page.evaluate(PLAYED)


def with_every_clip(evaluation, clip):
    corpora = evaluation.corpora
    corpora = [replace(corpus, clips=clip and (clip,) * len(corpus)) for corpus in corpora]
    return replace(evaluation, corpora=corpora)


def test_the_plots_are_drawn_without_errors_and_odd_names_stay_text(odd, open_page, tmp_path):
    page = open_page(odd.save(tmp_path))
    assert page.locator("#map [data-clip]:visible").count() == len(odd.clips)
    assert page.locator("#map .prototype text").all_text_contents()[1:] == ["=1+1", "怒り"]
    assert page.locator("#scores .dot:visible").count() == 5
    assert page.locator("#gain circle:visible").count() >= 2
    assert page.locator("#diversity .matrix:visible td").count() == 6
    confusion = page.locator("#confusion table").last
    assert confusion.locator("tbody th").all_inner_texts() == odd.classes
    counts = [int(text or 0) for text in confusion.locator("td:not(.sum)").all_inner_texts()]
    assert counts == np.ravel(odd.candidates[0].similarity.confusion).tolist()
    assert page.inner_text(".verdict h3") == "../x</script><b>"
    assert odd.candidates[0].verdict in page.inner_text(".verdict")
    assert (page.locator("script").count(), page.locator("img").count(), page.errors) == (2, 0, [])


def test_pointing_at_the_map_names_a_clip_and_a_click_plays_it(odd, open_page, tmp_path):
    page = open_page(odd.save(tmp_path))
    point, clip = page.locator("#map [data-clip]").last, odd.clips.iloc[-1]
    point.hover()
    assert page.inner_text("#tip").splitlines()[0] == "a#b?.wav"
    assert clip["label"] in page.inner_text("#tip")
    assert heard(page, point) == pytest.approx([0, soundfile.info(clip["path"]).duration], abs=0.01)
    page.click("#map >> text=Real only")
    assert page.locator("#map [data-clip]:visible").count() == odd.real.clips


def test_a_copy_plays_beside_its_original_as_do_all_odd_names(odd, open_page, tmp_path):
    page = open_page(odd.save(tmp_path))
    copy, original = page.locator("#copies .clip").all()
    assert (copy.inner_text(), original.inner_text()) == ("a#b?.wav", "a#b? 0.wav")
    assert heard(page, copy)[1] == heard(page, original)[1] > 0
    for point in page.locator("#map [data-clip]").all()[1:5]:
        point.dispatch_event("click")
        assert page.evaluate(PLAYED)[1] > 0
    assert page.errors == []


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
    small, times = odd, 220
    rows = np.arange(len(small.clips)).repeat(times)
    large = replace(
        small,
        clips=small.clips.iloc[rows].reset_index(drop=True),
        coordinates=small.coordinates[rows, :32],
        prototypes=small.prototypes[:, :32],
        corpora=[corpus.take(np.arange(len(corpus)).repeat(times)) for corpus in small.corpora],
    )
    page = large.save(tmp_path).read_text()
    assert len(re.findall(r'" fill="[^"]+" data-clip=', page)) == MOST_POINTS
    assert f"sample of {MOST_POINTS} of the {len(rows):,} clips" in page
    assert len(page) < 500_000
    assert len(pd.read_csv(tmp_path / "clips.csv")) == len(rows) > 20_000
