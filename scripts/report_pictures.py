"""Take the pictures in docs/images from three reports. Needs `chromium` on PATH.

protovox evaluate LJSpeech piper cori --out tts
python benchmarks/piper_digits.py PATH/TO/fsdd --out digits
python benchmarks/clinical.py --out severity
python scripts/report_pictures.py tts digits severity
"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

IMAGES = Path(__file__).parents[1] / "docs/images"


def picture(page: Page, report: str, name: str, shown: str, hidden: str = "footer") -> None:
    """Photograph the `shown` parts of a report's page, unfolded, and without what is `hidden` in them."""
    page.goto(Path(report, "report.html").resolve().as_uri())
    page.evaluate("document.querySelectorAll('.fold').forEach(part => (part.open = true))")
    style = f"nav, main > :not({shown}), {hidden} {{ display: none }} main {{ display: flow-root }}"
    page.add_style_tag(content=f"{style} .fold {{ margin: 0 !important; border: 0 }}")
    page.locator("main").screenshot(path=IMAGES / name)


def main(tts: str, digits: str, severity: str) -> None:
    """Take every picture."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1180, "height": 800})
        opening = "h1, .conclusion, #overview"
        picture(
            page,
            tts,
            "report.png",
            f"{opening}, .key, #comparisons, #sets",
            ".set ~ .set, .key ~ .key, .lead, .note, .pair table, .extremes",
        )
        picture(page, digits, "digits-scores.png", f"{opening}, #gain")
        picture(page, digits, "digits-map.png", "#map")
        picture(page, severity, "severity.png", "h1, .conclusion, #scores, .cards")


if __name__ == "__main__":
    main(*sys.argv[1:])
