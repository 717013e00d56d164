import pytest
from playwright.sync_api import expect

from ..films import anatomy
from .test_viewer import FILM

# Whether a press at the middle of each control would reach it, once it is scrolled to.
UNREACHABLE = """all => all.filter(control => control.checkVisibility()).filter(control => {
    control.scrollIntoView({ block: "center", inline: "center" });
    const { x, y, width, height } = control.getBoundingClientRect();
    return !control.contains(document.elementFromPoint(x + width / 2, y + height / 2));
}).map(control => control.outerHTML)"""


@pytest.mark.parametrize(
    ("size", "film"),
    [
        ((1024, 768), 480),
        ((820, 1180), 380),
        ((768, 1024), 300),
        ((390, 844), 220),
        ((844, 390), 190),
    ],
)
def test_the_film_is_large_and_every_control_can_be_reached(new_study, read, size, film):
    page = read(
        uid := new_study(reading={"anatomy": anatomy()}),
        *size,
        has_touch=True,
        is_mobile=size[0] < 1000,
    )
    expect(page.locator(FILM)).to_be_in_viewport(ratio=0.99)
    assert page.locator(FILM).bounding_box()["width"] >= film
    assert page.eval_on_selector_all("#cxrcap :is(button, textarea)", UNREACHABLE) == []
    assert not page.eval_on_selector("#reporting", "e => e.scrollWidth > e.clientWidth")
    page.tap("#show-worklist")
    expect(page.locator("#search")).to_be_in_viewport(ratio=1)
    page.tap("#show-worklist")
    for opener in ("#sign", "#show-macros", "#show-insights"):
        page.tap(opener)
        expect(page.locator("dialog")).to_be_in_viewport(ratio=0.99)
        assert page.eval_on_selector_all("dialog footer button", UNREACHABLE) == []
        page.keyboard.press("Escape")
    assert page.get_attribute("#cxrcap", "data-study") == uid


def test_two_fingers_zoom(new_study, read):
    page = read(new_study(), 820, 1180, has_touch=True)
    box, touch = page.locator(FILM).bounding_box(), page.context.new_cdp_session(page)
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    for kind, gap in (("touchStart", 40), ("touchMove", 60), ("touchMove", 80), ("touchEnd", 0)):
        points = [{"x": x + side * gap, "y": y, "id": side + 1} for side in (-1, 1) if gap]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    expect(page.locator("#main-viewer .readout")).to_contain_text("W 100% L 50% · 2.0")
