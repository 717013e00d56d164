"""Times 8 readers who save, or 5 who type, idle and during an import, and watches memory."""

import argparse
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count, cycle
from pathlib import Path

import httpx
import numpy as np
import psutil

from cxrcap.imaging.read import walk
from tests.ui.driver import App

READERS = 8
SAVE_EVERY_SECONDS = 1.0
SAVES_A_REWRITE = 10
TYPISTS = 5
KEY_SECONDS = 0.2  # 60 words a minute
QUEUED_FILMS = 8  # enough to keep the drafter busy
REPORTS = (
    "The heart is mildly enlarged. There is a small left pleural effusion. No pneumothorax.",
    "Patchy opacity in the right lower lobe, concerning for pneumonia. The left lung is clear.",
    "The lungs are hyperinflated. There is a 9 mm nodule in the left upper lobe. Normal heart.",
    "Low lung volumes with bibasilar atelectasis. Degenerative changes of the thoracic spine.",
    "A right chest tube is in place. There is a small right apical pneumothorax. No effusion.",
)


def client_of(app: App) -> httpx.Client:
    return httpx.Client(base_url=f"{app.url}page/", timeout=60, trust_env=False)


def upload(client: httpx.Client, files: list[str], number: int) -> str:
    # Bytes after the image make each copy a new film.
    content = Path(files[number % len(files)]).read_bytes() + b"%d" % number
    reply = client.post("films", content=content, headers={"X-File-Name": f"{number}.jpg"})
    return reply.raise_for_status().json()[0]["study"]


def wait_for_drafts(client: httpx.Client) -> None:
    while client.post("worklist", json={}).json()["counts"].get("queued"):
        time.sleep(0.5)


def read(client: httpx.Client, uid: str, done: threading.Event, times: dict) -> None:
    study = client.get(f"studies/{uid}").json()
    for turn in count(study["revision"]):
        if done.wait(SAVE_EVERY_SECONDS * np.random.default_rng().uniform(0.5, 1.5)):
            return
        sections = study["sections"] | {"indication": f"Cough for {turn} days."}
        bodies = {"save": {"base": turn, "sections": sections}}
        if turn % SAVES_A_REWRITE == 0:
            bodies["rewrite"] = {"changes": [{"finding": "effusion", "side": "left"}]}
        for action, body in bodies.items():
            reply = client.post(f"studies/{uid}/{action}", json=body).raise_for_status()
            times[action].append(1000 * reply.elapsed.total_seconds())


def type_report(client: httpx.Client, uid: str, done: threading.Event, times: dict) -> None:
    """Asks the public API for an offer at every key, saves, and ends each report with the aids."""
    study, rng = client.get(f"studies/{uid}").json(), np.random.default_rng(int(uid, 16))
    api, revisions = client.base_url.join("../api/v1/"), count(study["revision"])

    def ask(name: str, url: httpx.URL | str, body: dict) -> dict:
        reply = client.post(url, json=body).raise_for_status()
        times[name].append(1000 * reply.elapsed.total_seconds())
        return reply.json()

    for findings in cycle(rng.permutation(REPORTS).tolist()):
        due = time.monotonic()
        for end in range(1, len(findings) + 1):
            due += KEY_SECONDS * rng.uniform(0.5, 1.5)
            if done.wait(max(due - time.monotonic(), 0)):
                return
            if time.monotonic() - due < KEY_SECONDS:  # like the page, it skips keys when behind
                ask("offer", api.join("complete"), {"text": findings[:end], "study": uid})
            if end % 20 == 0:
                sections = study["sections"] | {"findings": findings[:end]}
                ask("save", f"studies/{uid}/save", {"base": next(revisions), "sections": sections})
        ask("impression", api.join("impression"), {"findings": findings})
        change = {"finding": "effusion", "side": rng.choice(["left", "right", "bilateral"])}
        ask("rewrite", f"studies/{uid}/rewrite", {"changes": [change]})


@contextmanager
def working(client: httpx.Client, uids: list[str], reader: Callable) -> Iterator[dict]:
    """A reader works on each study meanwhile. Yields their times, by action."""
    done, times = threading.Event(), defaultdict(list)
    with ThreadPoolExecutor(len(uids)) as pool:
        readers = [pool.submit(reader, client, uid, done, times) for uid in uids]
        try:
            yield times
        finally:
            done.set()
    for one in readers:
        one.result()


@contextmanager
def importing(client: httpx.Client, files: list[str]) -> Iterator[None]:
    """The drafter always has films to draft meanwhile."""
    done = threading.Event()

    def feed() -> None:
        numbers = count(1000)
        while not done.wait(0.3):
            queued = (
                client.post("worklist", json={"show": "signed"}).json()["counts"].get("queued", 0)
            )
            for _ in range(QUEUED_FILMS - queued):
                upload(client, files, next(numbers))

    with ThreadPoolExecutor(1) as pool:
        feeding = pool.submit(feed)
        try:
            yield
        finally:
            done.set()
    feeding.result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", help="frontal chest PNG or JPEG films")
    parser.add_argument("--films", type=int, default=2000, help="how many to import")
    parser.add_argument("--typing", action="store_true", help="time the writing aids")
    parser.add_argument("--idle", type=float, default=10, help="seconds without an import")
    options = parser.parse_args()
    readers, reader = (TYPISTS, type_report) if options.typing else (READERS, read)
    files, resident = list(walk(options.paths)), {}

    with tempfile.TemporaryDirectory() as folder:
        app = App(Path(folder) / "home").start()
        client = client_of(app)
        server = psutil.Process(app.process.pid)

        def import_films() -> None:
            for number in range(1, options.films + 1):
                upload(client, files, READERS + number)
                if number % (options.films // 4) == 0:
                    wait_for_drafts(client)
                    resident[number] = round(server.memory_info().rss / 2**20)

        try:
            uids = [upload(client, files, number) for number in range(readers)]
            wait_for_drafts(client)
            print("| step | median ms | 95th percentile | slowest |\n| --- | --- | --- | --- |")
            for name, work in {
                "idle": lambda: time.sleep(options.idle),
                "importing": import_films,
            }.items():
                with working(client, uids, reader) as times:
                    work()
                for action, some in times.items():
                    cells = " | ".join(f"{t:.0f}" for t in np.percentile(some, [50, 95, 100]))
                    print(f"| {action}, {name} | {cells} |")
            print(f"\nMB resident, by films drafted: {resident}")
        finally:
            app.kill()


if __name__ == "__main__":
    main()
