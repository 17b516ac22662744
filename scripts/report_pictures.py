"""Take the pictures in docs/images from three reports. Needs `chromium` on PATH.

protovox demo
python benchmarks/piper_digits.py PATH/TO/fsdd
python benchmarks/clinical.py --out severity
python scripts/report_pictures.py protovox-demo protovox-report severity
"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

IMAGES = Path(__file__).parents[1] / "docs/images"


def picture(page, report, name, hidden):
    page.goto(Path(report, "report.html").resolve().as_uri())
    page.add_style_tag(content=f"nav, footer, {hidden} {{ display: none }} main {{ display: flow-root }}")
    page.locator("main").screenshot(path=IMAGES / name)


def main(demo, digits, severity):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1040, "height": 800})
        picture(page, demo, "report.png", "#scores ~ *, .verdict:nth-child(3) ~ *")
        picture(page, digits, "digits-scores.png", "#gain ~ *")
        picture(page, digits, "digits-map.png", "main > :not(#map)")
        picture(page, severity, "severity.png", "#shortcuts, #shortcuts ~ *")


if __name__ == "__main__":
    main(*sys.argv[1:])
