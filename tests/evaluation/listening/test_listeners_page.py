import json

import pytest

import protovox

RATINGS = {"studio": (5, 5), "zebra_tts": (3, 4), "=yak<b>": (1, 2)}  # of even and odd sentences


@pytest.fixture
def listening(hear):
    """A function that waits for the end of a trial's audio, and says what the last clip was."""

    def wait(page, folder):
        page.wait_for_selector("#choices button:enabled")
        return hear(folder / page.get_attribute("audio", "src"))

    return wait


def start(page, name):
    page.fill("#name", name)
    page.click("#start")


def saved(page, button, folder):
    with page.expect_download() as download:
        page.click(button)
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def test_a_listener_reloads_midway_and_the_answers_give_the_right_mos(report, tmp_path, open_page, listening):
    protovox.listen(report, tmp_path / "test")
    page, heard = open_page(tmp_path / "test/index.html"), []
    start(page, "Zoë")
    for number in range(18):
        if number == 7:
            saved(page, "#pause", tmp_path / "answers").rename(tmp_path / "answers/halfway.json")
            page.reload()
        if number in (0, 7):
            page.keyboard.press("3")  # too early
            assert page.inner_text("#count") == f"Question {number + 1} of 18"
            assert page.locator("#choices button:enabled").count() == 0
            page.evaluate("document.querySelector('audio').defaultPlaybackRate = 4")
            page.keyboard.press("Space")
        heard.append(listening(page, tmp_path / "test"))
        rating = RATINGS[heard[-1][0]][heard[-1][1] % 2]
        if number == 3:  # a slip, which Backspace mends
            page.keyboard.press(str(1 + rating % 5))
            page.keyboard.press("Backspace")
        if number % 2:
            page.keyboard.press(str(rating))
        else:
            page.click(f"#choices button:nth-child({rating})")
    saved(page, "#save", tmp_path / "answers")

    results = protovox.listen(report, tmp_path / "results", answers=tmp_path / "answers")
    assert {each.name: each.score.value for each in results.systems} == {
        "real speech": 5,
        "zebra_tts": 3.5,
        "=yak<b>": 1.5,
    }
    assert [(each.name, each.answers) for each in results.listeners] == [("Zoë", 18)]
    assert all(len({system for system, _ in heard[first : first + 3]}) == 3 for first in range(0, 18, 3))
    assert page.evaluate("orderFor('Zoë')") != page.evaluate("orderFor('Bob')")
    shown = open_page(tmp_path / "results/results.html")
    assert "=yak<b>" in shown.inner_text("table")
    assert page.errors == shown.errors == []


def test_a_pair_is_rated_by_touch_and_a_saved_file_resumes_elsewhere(
    report, tmp_path, browser, open_page, listening
):
    protovox.listen(report, tmp_path / "test", question="similarity", clips=2)
    with browser.new_context(viewport={"width": 390, "height": 720}, has_touch=True, is_mobile=True) as phone:
        page = phone.new_page()
        page.goto((tmp_path / "test/index.html").as_uri())
        page.tap("#start")
        page.tap("text=Play first")
        second = listening(page, tmp_path / "test")
        assert (
            page.evaluate("[document.body.scrollWidth <= 390, document.body.scrollHeight <= 720]")
            == [True] * 2
        )
        page.tap("text=Very similar")
        file = saved(page, "#pause", tmp_path)
    (row,) = protovox.listen(report, answers=file, keep_all=True).responses.itertuples()
    assert (row.answer, row.text) == (4, f"Sentence {second[1]}.")

    page = open_page(tmp_path / "test/index.html")
    (tmp_path / "other.json").write_text(json.dumps(json.loads(file.read_text()) | {"test": "0"}))
    page.set_input_files("#resume", tmp_path / "other.json")
    page.wait_for_selector("text=not saved from this test")
    page.set_input_files("#resume", file)
    page.wait_for_selector("text=Question 2 of 6")


def test_labels_stay_text_and_a_clip_that_is_gone_cannot_be_rated(report, tmp_path, open_page):
    protovox.listen(report, tmp_path / "test", question="label")
    (tmp_path / "test/audio").rename(tmp_path / "elsewhere")
    page = open_page(tmp_path / "test/index.html")
    start(page, "")
    page.click("#players button")
    page.wait_for_selector("text=could not be played")
    assert page.locator("#choices button:disabled").all_inner_texts() == ["1 <i>cross", "2 calm"]
