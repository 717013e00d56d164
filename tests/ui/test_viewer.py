import numpy as np
import pytest
from playwright.sync_api import expect

from cxrcap.store.erasure import erase

from ..films import anatomy, chest
from ..store.helpers import sign
from .conftest import in_both_browsers
from .driver import enter, wait_for_study

FILM, HEAT = "#main-viewer .film", "#main-viewer .heat"
FIRST_ROW = """canvas => [...canvas.getContext("2d").getImageData(0, 0, canvas.width, 1).data]
    .filter((_, index) => index % 4 === 0)"""


def drag(page, start, end, button="left"):
    """From and to fractions of the film."""
    box = page.locator(FILM).bounding_box()
    points = [(box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in (start, end)]
    page.mouse.move(*points[0])
    page.mouse.down(button=button)
    page.mouse.move(*points[1], steps=2)
    page.mouse.up(button=button)


def test_window_invert_and_reset_at_full_depth_with_no_server(new_study, read):
    stored = np.rint(chest() * 4095).astype(np.uint16)
    stored[0] = 2000 + np.arange(320) % 2  # one step in twelve bits
    page = read(new_study(stored=stored, WindowCenter=2000.5, WindowWidth=3000))
    page.context.set_offline(True)
    assert page.eval_on_selector(FILM, "canvas => [canvas.width, canvas.height]") == [320, 340]
    first = page.eval_on_selector(FILM, FIRST_ROW)
    assert abs(first[1] - first[0]) <= 1
    for _ in range(3):
        drag(page, (0.95, 0.5), (0.05, 0.5))
    narrow = page.eval_on_selector(FILM, FIRST_ROW)
    assert narrow[1] - narrow[0] > 10
    page.keyboard.press("i")
    assert np.allclose(page.eval_on_selector(FILM, FIRST_ROW), 255 - np.array(narrow), atol=1)
    page.keyboard.press("r")
    assert page.eval_on_selector(FILM, FIRST_ROW) == first


@in_both_browsers
def test_overlays_stay_registered_and_can_be_dimmed_or_hidden(new_study, read):
    page = read(new_study(stored=(chest(500, 300) * 255).astype("u1"), PixelSpacing=[1, 0.5]))
    page.keyboard.press("ArrowDown")
    before = page.locator(FILM).bounding_box()
    assert before["width"] / before["height"] == pytest.approx(250 / 300, abs=0.01)
    page.hover("#main-viewer .port")
    page.mouse.wheel(0, -400)
    expect(page.locator("#main-viewer .readout")).to_contain_text("2.2")
    zoomed = page.locator(FILM).bounding_box()
    drag(page, (0.5, 0.5), (0.55, 0.55), "right")
    panned = page.locator(FILM).bounding_box()
    assert panned["x"] - zoomed["x"] == pytest.approx(0.05 * zoomed["width"], abs=2)
    assert page.locator(HEAT).bounding_box() == panned

    page.fill("#opacity", "0.3")
    expect(page.locator(HEAT)).to_have_css("opacity", "0.3")
    page.keyboard.press("o")
    expect(page.locator(HEAT)).to_be_hidden()


@in_both_browsers
def test_a_map_is_painted_the_way_up_that_it_was_computed(new_study, read):
    hottest = read(new_study()).evaluate("""async () => {
        const { paintHeat } = await import("/page/static/heatmap.js");
        const canvas = Object.assign(document.createElement("canvas"), { width: 112, height: 112 });
        paintHeat(canvas, btoa(String.fromCharCode(0, 255, 0, 0)));
        const alpha = (x, y) => canvas.getContext("2d").getImageData(x, y, 1, 1).data[3];
        return [alpha(84, 28), alpha(28, 84)];
    }""")
    assert hottest[0] > 240
    assert hottest[1] < 10


def test_a_focused_word_shows_its_attention(new_study, read):
    page = read(new_study())
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowRight")
    second = page.locator(".word").nth(1)
    how = "as SAT wrote it" if second.get_attribute("data-source") == "sat" else "computed after"
    expect(page.locator("#main-viewer .caption")).to_contain_text(
        f"Attention for “{second.inner_text().strip('.,')}”, {how}"
    )


@pytest.mark.parametrize(
    ("tags", "length", "unit"), [({"PixelSpacing": [2, 0.5]}, 80, "mm"), ({}, 160, "px")]
)
def test_ruler_and_cardiothoracic_ratio(new_study, read, tags, length, unit):
    page = read(new_study(**tags))
    page.keyboard.press("m")
    drag(page, (0.25, 0.2), (0.75, 0.2))
    page.keyboard.press("c")
    drag(page, (0.3, 0.6), (0.7, 0.65))
    drag(page, (0.1, 0.7), (0.9, 0.7))
    ruler, _, thorax = page.locator("#main-viewer .measurements text").all_text_contents()
    assert ruler.endswith(unit)
    assert float(ruler.split()[0]) == pytest.approx(length, rel=0.01)
    assert thorax.endswith("CTR 0.50")


def test_the_lateral_the_prior_and_a_similar_case_open_beside(new_study, read, store):
    prior = new_study(900, StudyDate="20240506")
    sign(store, prior, impression="The earlier impression.")
    uid = new_study(900, StudyInstanceUID="1.900")
    new_study(900, StudyInstanceUID="1.900", ViewPosition="LL")
    page = read(uid)
    page.keyboard.press("l")
    expect(page.locator("#side-viewer[data-film] mark")).to_have_text("Lateral")
    page.keyboard.press("p")
    expect(page.locator("#side-viewer[data-film] .identity")).to_contain_text(
        "Study date 2024-05-06"
    )
    expect(page.locator("#side-report")).to_contain_text("The earlier impression.")
    expect(page.locator("#main-viewer .identity")).to_contain_text("Study date 2026-03-01")
    page.get_by_role("button", name="1", exact=True).click()
    expect(page.locator("#side-viewer[data-film] mark")).to_have_text("Another case")
    expect(page.locator("#side-report")).to_contain_text("Impression:")


@pytest.mark.parametrize("size", [(1366, 768), (1920, 1080)])
def test_film_and_report_fit_without_scrolling(new_study, read, size):
    page = read(new_study(reading={"anatomy": anatomy()}), *size)
    page.wait_for_selector('#checks [data-level="note"]')
    for part in (FILM, "#finding-list", "#limits", "#edit-findings", "#edit-impression", "#sign"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    for part in ("#cxrcap", "#reporting", "#tools"):
        overflow = "e => e.scrollHeight > e.clientHeight || e.scrollWidth > e.clientWidth"
        assert not page.eval_on_selector(part, overflow), part


def test_an_erased_study_leaves_the_side_viewer(new_study, read, store):
    earlier = new_study(990, StudyDate="20200101")
    page = read(new_study(990))
    page.keyboard.press("p")
    expect(page.locator("#side-viewer[data-film]")).to_be_visible()
    erase(store, [earlier], "admin")
    expect(page.locator("#beside")).to_be_hidden()


def test_the_ratio_takes_the_chest_first_and_outlasts_a_click(new_study, read):
    page = read(new_study())
    page.keyboard.press("c")
    drag(page, (0.1, 0.7), (0.9, 0.7))
    drag(page, (0.3, 0.6), (0.7, 0.6))
    drag(page, (0.5, 0.3), (0.503, 0.3))
    expect(page.locator("#main-viewer .measurements text").last).to_contain_text("CTR 0.50")


def test_a_film_that_failed_to_load_is_tried_again(new_study, clean_page, app):
    page, uid = clean_page(), new_study()
    page.route("**/page/films/*", lambda route: route.abort())
    enter(page, f"{app.url}#{uid}")
    expect(page.locator("#main-viewer .readout")).to_contain_text("cannot be shown")
    page.unroute_all()
    wait_for_study(page, uid)


def test_oblong_pixels_are_shown_in_their_true_shape(new_study, read):
    page = read(new_study(stored=(chest(480, 240) * 255).astype("u1"), PixelAspectRatio=[2, 1]))
    box = page.locator(FILM).bounding_box()
    assert box["width"] / box["height"] == pytest.approx(1, abs=0.01)
