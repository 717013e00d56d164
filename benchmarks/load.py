"""Times saving and rewriting for 8 readers, idle and during an import, and watches memory."""

import argparse
import tempfile
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import httpx
import numpy as np
import psutil

from cxrcap.imaging.read import walk
from tests.ui.driver import App

READERS = 8
SAVE_EVERY_SECONDS = 1.0
SAVES_A_REWRITE = 10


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", help="frontal chest PNG or JPEG films")
    parser.add_argument("--films", type=int, default=2000, help="how many to import")
    options = parser.parse_args()
    files, resident = list(walk(options.paths)), {}

    with tempfile.TemporaryDirectory() as folder:
        app = App(Path(folder) / "home").start()
        client = httpx.Client(base_url=f"{app.url}page/", timeout=60, trust_env=False)
        server = psutil.Process(app.process.pid)

        def import_films() -> None:
            for number in range(1, options.films + 1):
                upload(client, files, READERS + number)
                if number % (options.films // 4) == 0:
                    wait_for_drafts(client)
                    resident[number] = round(server.memory_info().rss / 2**20)

        try:
            uids = [upload(client, files, number) for number in range(READERS)]
            wait_for_drafts(client)
            print("| step | median ms | 95th percentile | slowest |\n| --- | --- | --- | --- |")
            for name, work in {"idle": lambda: time.sleep(10), "importing": import_films}.items():
                done, times = threading.Event(), defaultdict(list)
                with ThreadPoolExecutor(READERS) as pool:
                    readers = [pool.submit(read, client, uid, done, times) for uid in uids]
                    try:
                        work()
                    finally:
                        done.set()
                for reader in readers:
                    reader.result()
                for action, some in times.items():
                    cells = " | ".join(f"{t:.0f}" for t in np.percentile(some, [50, 95, 100]))
                    print(f"| {action}, {name} | {cells} |")
            print(f"\nMB resident, by films drafted: {resident}")
        finally:
            app.kill()


if __name__ == "__main__":
    main()
