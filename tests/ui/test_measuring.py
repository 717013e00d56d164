import re

import numpy as np
import pytest
from playwright.sync_api import expect

from cxrcap.store.studies import open_study

from ..films import anatomy
from .conftest import in_both_browsers
from .test_editing import FINDINGS, saved
from .test_viewer import FILM, HEAT, drag

RATIO = '#measured [data-measurement="ctr"]'
ENDS = """all => all.map(end => end.getBoundingClientRect())
    .map(({ x, y, width, height }) => [x + width / 2, y + height / 2])"""


def ends_on_film(page):
    """Of the ratio's lines, as fractions of the film as it is shown."""
    box = page.locator(FILM).bounding_box()
    ends = np.array(page.eval_on_selector_all('[data-kind="ctr"] circle', ENDS))
    return (ends - (box["x"], box["y"])) / (box["width"], box["height"])


@in_both_browsers
def test_the_ratio_is_drawn_dragged_written_in_and_signed(new_study, read, store):
    uid = new_study(reading={"anatomy": anatomy(magnified=True)}, PixelSpacing=[1, 0.8])
    page = read(uid)
    expect(page.locator(RATIO)).to_contain_text("CTR 0.45 (AP, magnified)")
    assert "cardiothoracic" not in page.input_value(FINDINGS)
    page.keyboard.press("Alt+r")
    expect(page.locator(FINDINGS)).to_have_value(re.compile("is 0.45, magnified by the AP"))

    page.keyboard.press("ArrowDown")
    for key in "tv+":  # a quarter turn and a flip swap x and y
        page.keyboard.press(key)
    expect(page.locator("#main-viewer .readout")).to_contain_text("Flipped")
    assert page.locator(HEAT).bounding_box() == page.locator(FILM).bounding_box()
    given = [(0.36, 0.6), (0.72, 0.6), (0.1, 0.72), (0.9, 0.72)]
    assert ends_on_film(page) == pytest.approx(np.fliplr(given), abs=0.003)
    drag(page, (0.6, 0.72), (0.55, 0.76))
    expect(page.locator(RATIO)).to_contain_text("CTR 0.50")
    expect(page.locator(FINDINGS)).to_have_value(re.compile("is 0.50, magnified"))
    page.keyboard.press("r")
    assert ends_on_film(page)[:2] == pytest.approx(
        np.array([(0.36, 0.55), (0.76, 0.55)]), abs=0.004
    )
    expect(page.locator("#main-viewer polygon")).to_have_count(3)
    page.keyboard.press("Shift+O")
    expect(page.locator("#main-viewer .measurements *")).to_have_count(0)
    page.keyboard.press("Delete")
    expect(page.locator(RATIO)).to_have_count(0)
    page.keyboard.press("Control+z")

    page.keyboard.press("Control+Enter")
    page.wait_for_selector(f'dialog, #cxrcap:not([data-study="{uid}"])')
    if page.locator("dialog").count():
        page.get_by_role("button", name="Confirm and sign").click()
    expect(page.locator("#toast")).to_contain_text("Signed")
    (ratio,) = open_study(store, uid).measurements
    assert (ratio.value, ratio.source, ratio.magnified) == (0.5, "reader", True)


def test_a_withheld_ratio_is_placed_and_a_length_fills_a_macros_field(new_study, read):
    page = read(new_study(reading={"anatomy": anatomy(has_ratio=False)}, PixelSpacing=[1, 1]))
    expect(page.locator("#ratio-withheld")).to_contain_text("a heart border is hidden")
    page.keyboard.press("c")
    drag(page, (0.3, 0.6), (0.7, 0.6))
    drag(page, (0.1, 0.7), (0.9, 0.7))
    page.keyboard.press("m")
    drag(page, (0.2, 0.2), (0.3, 0.2))
    saved(page)
    macro = {"name": "lump", "text": "A [size] lump in the [left] [zone]."}
    page.request.post(f"{page.url.partition('#')[0]}page/macros", data=macro)
    page.reload()
    expect(page.locator("#measured b")).to_have_text(["CTR 0.50", re.compile(r"3[12]\.\d mm")])

    page.fill(FINDINGS, "")
    page.keyboard.type(".lump ")
    for key in ("Alt+m", "Tab", "Tab", "Shift+Tab"):
        page.keyboard.press(key)
    expect(page.locator("#checks")).to_contain_text("Not filled in: [left], [zone].")
    page.keyboard.press("Enter")
    page.keyboard.type("apex")
    expect(page.locator(FINDINGS)).to_have_value("A 32 mm lump in the left apex. ")
    page.keyboard.press("Tab")
    expect(page.locator(FINDINGS)).not_to_be_focused()
