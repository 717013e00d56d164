"""Times the page in a real browser, on full-size films and a worklist of 100,000 studies."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright
from sqlalchemy import insert

from cxrcap import Engine
from cxrcap.settings import Settings
from cxrcap.store.database import Store
from cxrcap.store.schema import Study
from tests.films import chest, image_bytes, patient_film
from tests.store.helpers import add, draft_all
from tests.ui.driver import App, enter, launch_chromium

from .load import KEY_SECONDS, REPORTS, TYPISTS, client_of, importing, type_report, upload, working

STUDIES = 100_000
SIZES = {"1 megapixel": (1024, 1024), "7 megapixels": (2500, 2800)}
FILMS_A_SIZE = 8

# Runs an action, and times it until its condition holds and that frame has been painted.
TIMED = """async ([action, condition]) => {
    const $ = (selector) => document.querySelector(selector);
    const key = (key, more) => document.body.dispatchEvent(
        new KeyboardEvent("keydown", { key, bubbles: true, ...more }));
    const frame = () => new Promise(requestAnimationFrame);
    const before = { film: $("#main-viewer").dataset.film, list: $("#studies").innerText };
    before.text = $("#edit-findings").value;
    before.word = $(".word");
    const start = performance.now();
    eval(action);
    do await frame(); while (!eval(condition));
    await new Promise((resolve) => setTimeout(resolve));
    return performance.now() - start;
}"""
WATCH_OFFERS = """() => {
    window.offerTimes = [];
    if (window.keyTimes) return;
    window.keyTimes = new Map();
    addEventListener("input", (e) => keyTimes.set(e.target.value, e.timeStamp), true);
    const send = window.fetch;
    window.fetch = async (url, options) => {
        const reply = await send(url, options);
        if (!url.endsWith("/complete")) return reply;
        const [start, body] = [keyTimes.get(JSON.parse(options.body).text), await reply.json()];
        const note = () => start && offerTimes.push(performance.now() - start);
        setTimeout(() => requestAnimationFrame(note));
        return Response.json(body);
    };
}"""
ANOTHER_FILM = '![undefined, before.film].includes($("#main-viewer").dataset.film)'
ANOTHER_TEXT = '$("#edit-findings").value !== before.text'
ANOTHER_DRAFT = '$(".word") !== before.word'
ANOTHER_LIST = '$("#studies").innerText !== before.list'


def film(number: int, size: tuple[int, int], tag: str) -> bytes:
    stored = np.rint(chest(*size) * 4000).astype(np.uint16) + number
    return patient_film(number, stored=stored, AccessionNumber=tag)


def fill_store(store: Store) -> None:
    for index, size in enumerate(SIZES.values()):
        for number in range(FILMS_A_SIZE):
            add(store, film(10 * index + number, size, f"size{index}"))
    draft_all(store, Engine.load(Settings.from_environment().model))
    add_filler(store)


def add_filler(store: Store) -> None:
    rows = [
        {
            "grouping_key": str(number),
            "name": f"Filler, {number}",
            "patient_id": f"F{number}",
            "identity": {"accession": "", "study_date": "20260101"},
            "search_text": f"filler {number} f{number} 20260101 film{number}.dcm",
            "status": ("signed", "drafted", "editing", "refused")[number % 4],
            "rank": 0 if number % 4 else -1,
            "summary": "No acute cardiopulmonary abnormality.",
        }
        for number in range(STUDIES)
    ]
    with store.writing() as session:
        session.execute(insert(Study), rows)


def report(name: str, times: list[float], target: float | None = None) -> None:
    median = statistics.median(times)
    share = f"{median / target:.2f} of {target} ms" if target else ""
    print(f"| {name} | {median:.0f} | {max(times):.0f} | {share} |", flush=True)


def timed(page: Page, steps: list[tuple[str, str]], pause_ms: int) -> list[float]:
    times = []
    for step in steps:
        page.wait_for_timeout(pause_ms)
        times.append(page.evaluate(TIMED, step))
    return times


def set_field(selector: str, value: str, event: str) -> tuple[str, str]:
    field = f'$("{selector}")'
    return f'{field}.value = "{value}"; {field}.dispatchEvent(new Event("{event}"))', ANOTHER_LIST


def time_worklist(page: Page) -> None:
    filters = ["signed", "editing", "no_draft", "priority", "all"]
    searches = ["filler 99998", "f7", "nobody", "f123", "film88", ""]
    for name, steps in {
        "filter": [set_field("#filter", show, "change") for show in filters],
        "search": [set_field("#search", text, "input") for text in searches],
        "next page": [('$("#page-on").click()', ANOTHER_LIST)] * 6,
    }.items():
        report(f"worklist of {STUDIES:,}: {name}", timed(page, steps, 100), 200)


def time_writing(page: Page, finding: str, note: str = "") -> None:
    """An offer is timed from the key to the frame that shows the reply to it."""
    page.evaluate(WATCH_OFFERS)
    page.fill("#edit-findings", "")
    page.locator("#edit-findings").press_sequentially(REPORTS[0], delay=1000 * KEY_SECONDS)
    report(f"an offer{note}", page.evaluate("offerTimes"), 100)
    times = []
    for findings in REPORTS:
        page.fill("#edit-findings", findings)
        page.fill("#edit-impression", "")
        step = ('key("i", { altKey: true, code: "KeyI" })', '$("#edit-impression").value')
        times += timed(page, [step], 400)
    report(f"write the Impression{note}", times)
    page.click(f'[data-finding="{finding}"]')
    steps = [(f'key("{key}")', ANOTHER_DRAFT) for key in "zdzdzdzd"]
    report(f"change a finding{note}", timed(page, steps, 400), 150)


def time_writing_under_load(page: Page, app: App) -> None:
    """Four more readers type through the page's routes, while films are imported."""
    with tempfile.TemporaryDirectory() as folder, client_of(app) as client:
        (file := Path(folder) / "film.png").write_bytes(
            image_bytes(np.uint8(chest(1024, 1024) * 255))
        )
        uids = [upload(client, [str(file)], number) for number in range(TYPISTS - 1)]
        while not all(client.get(f"studies/{uid}").json()["draft"] for uid in uids):
            time.sleep(0.2)
        with working(client, uids, type_report), importing(client, [str(file)]):
            time_writing(page, "scarring", f", {TYPISTS} readers typing during an import")


def time_reading(page: Page, index: int, name: str) -> None:
    page.fill("#search", f"size{index}")
    page.press("#search", "Enter")
    page.wait_for_selector(f"#main-viewer[data-film] .identity:has-text('size{index}')")
    hover = '[...document.querySelectorAll(".word")][{}].dispatchEvent(new Event("pointerenter"))'
    hovers = [(hover.format(word), '!$("#main-viewer .heat").hidden') for word in range(10)]
    report(f"overlay after hover, {name}", timed(page, hovers, 100), 50)
    # The pause stands for the read, during which the next film is fetched.
    report(f"next study, {name}", timed(page, [('key("j")', ANOTHER_FILM)] * 3, 1000), 300)
    dismissing = ('key("x", { altKey: true, code: "KeyX" })', ANOTHER_TEXT)
    closing = ('key("o", { altKey: true, code: "KeyO" })', ANOTHER_TEXT)
    signing = ('key("Enter", { ctrlKey: true })', ANOTHER_FILM)
    times = timed(page, [dismissing, closing, signing] * 4, 700)
    report(f"answer a suggestion, {name}", times[0::3], 150)
    report(f"close the open items, {name}", times[1::3], 150)
    report(f"sign and next, {name}", times[2::3], 300)

    times = []
    for number in range(50 + 10 * index, 54 + 10 * index):
        content = film(number, SIZES[name], "upload")
        with tempfile.NamedTemporaryFile() as file:
            Path(file.name).write_bytes(content)
            start = time.perf_counter()
            page.set_input_files("#file-input", file.name)
            page.wait_for_function(
                f"""document.querySelector("#main-viewer[data-film]")?.innerText.includes("ID{number:03}")
                && document.querySelector(".word")"""
            )
        times.append(1000 * (time.perf_counter() - start))
    report(f"upload to draft on screen, {name}", times, 1000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--writing", action="store_true", help="only the writing aids")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        app = App(Path(folder) / "home")
        store = Store(app.home)
        uid = add(store, film(99, SIZES["1 megapixel"], "writing")).study
        if not options.writing:
            fill_store(store)
        print("| step | median ms | slowest ms | median over target |\n| --- | --- | --- | --- |")
        start = time.perf_counter()
        app.start()
        try:
            report("start the server", [1000 * (time.perf_counter() - start)], 12_000)
            page = launch_chromium(playwright).new_page(viewport={"width": 1920, "height": 1080})
            if not options.writing:
                enter(page, app.url)
                time_worklist(page)
                for index, name in enumerate(SIZES):
                    time_reading(page, index, name)
            enter(page, f"{app.url}#{uid}").wait_for_selector(".word")
            time_writing(page, "atelectasis")
            time_writing_under_load(page, app)
        finally:
            app.kill()


if __name__ == "__main__":
    main()
