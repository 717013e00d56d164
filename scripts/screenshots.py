"""Takes the pictures for docs/first-report.md, by reporting the example film in a real browser.

usage: python -m scripts.screenshots [FOLDER]
"""

import re
import sys
import tempfile
from io import BytesIO
from pathlib import Path

from PIL import Image
from playwright.sync_api import FloatRect, Page, expect, sync_playwright

from tests.ui.driver import App, enter, launch_chromium

FINDINGS, IMPRESSION = "#edit-findings", "#edit-impression"
TYPED = "There are multiple nodules in both lungs. The heart size is wi"


def save(picture: bytes, file: Path, has_film: bool = False) -> None:
    """A palette keeps the file small, but would put bands into a film."""
    image = Image.open(BytesIO(picture)).convert("RGB")
    (image if has_film else image.quantize(256)).save(file, optimize=True)


def report_the_example(page: Page, folder: Path) -> None:
    clip: FloatRect = {"x": 0, "y": 0, "width": 1366, "height": 560}
    save(page.screenshot(clip=clip), folder / "first-film.png")

    page.click("#try-example")
    page.wait_for_selector('#checks [data-level="note"]')
    page.wait_for_selector("#main-viewer[data-film]")
    page.wait_for_selector(".word")
    uid = page.get_attribute("#cxrcap", "data-study")
    page.click('[data-finding="nodule_or_mass"]')
    expect(page.locator("#toast")).to_be_hidden()
    save(page.screenshot(), folder / "reading-room.png", has_film=True)

    page.fill(FINDINGS, TYPED)
    page.wait_for_selector(".offer")
    save(page.locator("#texts").screenshot(), folder / "first-grey-text.png")
    page.fill(FINDINGS, f"{TYPED}thin normal limits.")
    with page.expect_response("**/impression"):
        page.keyboard.press("Alt+i")
    expect(page.locator(IMPRESSION)).to_have_value(re.compile("both lungs|ilateral"))

    page.keyboard.press("Control+Enter")
    save(page.locator("dialog").screenshot(), folder / "first-checks.png")
    page.get_by_role("button", name="Confirm and sign").click()
    expect(page.locator("#toast")).to_contain_text("Signed")

    enter(page, f"{page.url.partition('#')[0]}#{uid}").wait_for_selector("#signatures p")
    save(page.locator("#reporting").screenshot(), folder / "first-signature.png")


def main() -> None:
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "docs"
    expect.set_options(timeout=60_000)
    with (
        tempfile.TemporaryDirectory() as scratch,
        App(Path(scratch) / "home") as app,
        sync_playwright() as playwright,
    ):
        page = launch_chromium(playwright).new_page(viewport={"width": 1366, "height": 768})
        report_the_example(enter(page, app.url), folder)


if __name__ == "__main__":
    main()
