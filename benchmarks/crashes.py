"""Kills the real server at random moments while three clients import, save and sign over HTTP.

python -m benchmarks.crashes [KILLS] [--postgresql]
"""

import argparse
import multiprocessing
import os
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from itertools import count
from pathlib import Path

import httpx

from cxrcap.store.database import Store
from cxrcap.store.integrity import faults_of
from cxrcap.store.queue import waiting
from tests.films import patient_film
from tests.peers import eventually, free_port
from tests.postgresql import PostgreSQL

CLIENTS = 3
LONGEST_LIFE_SECONDS = 1.0


def serve(environment):
    from ui.server import main

    os.environ.update(environment)
    sys.argv, sys.stdout = ["app"], open(os.devnull, "w")  # noqa: SIM115
    main()


def film(number):
    uids = {f"{part}InstanceUID": f"1.2.{number}" for part in ("Study", "Series", "SOP")}
    return patient_film(number, **uids)


class Client:
    def __init__(self, url):
        self.http = httpx.Client(base_url=url, trust_env=False, timeout=60)
        self.numbers, self.acknowledged, self.cut_off = count(1), {}, Counter()

    def post(self, path, **body):
        try:
            return self.http.post(f"/page{path}", **body).raise_for_status().json()
        except httpx.TransportError as error:
            if not isinstance(error, httpx.ConnectError):
                self.cut_off[path.rpartition("/")[2]] += 1
            raise

    def get(self, path):
        return self.http.get(path).raise_for_status().json()

    def is_up(self):
        with suppress(httpx.TransportError):
            return self.get("/health")

    def read_until_killed(self):
        with suppress(httpx.TransportError):
            for number in self.numbers:
                (arrival,) = self.post("/films", content=film(number))
                path, texts = f"/studies/{arrival['study']}", []
                self.acknowledged[number] = path, texts
                sections = self.get(f"/page{path}")["sections"] | {"impression": "Clear."}
                for base in range(4):
                    edit = {"base": base, "sections": sections | {"findings": f"Text {base}."}}
                    if base < 3:
                        self.post(f"{path}/save", json=edit)
                    else:
                        checks = self.post(f"{path}/review", json=edit)["checks"]
                        signature = {"edit": edit, "confirmed": [x["message"] for x in checks]}
                        # A draft that has come since the review brings checks of its own.
                        try:
                            self.post(f"{path}/sign", json=signature)
                        except httpx.HTTPStatusError as refusal:
                            assert refusal.response.status_code == 400
                            break
                    texts.append(f"Text {base}.")

    def losses(self):
        """Acknowledged imports, texts and signatures that are not there, and missing drafts."""
        lost = 0
        for path, texts in self.acknowledged.values():
            history = self.get(f"/page{path}/history")
            stored = [revision["sections"]["findings"] for revision in history["revisions"]]
            is_signed = self.get(f"/page{path}")["status"] == "signed"
            lost += stored[: len(texts)] != texts or is_signed != (len(stored) == 4)
            lost += not history["draft"]
        return lost


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kills", type=int, nargs="?", default=200)
    parser.add_argument("--postgresql", action="store_true")
    options, rng, port = parser.parse_args(), random.Random(0), free_port()
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["ui.server"])  # importing is most of a start
    with ExitStack() as stack:
        home, database = Path(stack.enter_context(tempfile.TemporaryDirectory())), ""
        if options.postgresql:
            database = (postgresql := PostgreSQL().start()).new_database()
            stack.callback(shutil.rmtree, postgresql.folder)
            stack.callback(postgresql.stop)
        environment = {
            "CXRCAP_HOME": str(home),
            "CXRCAP_DATABASE": database,
            "GRADIO_SERVER_PORT": str(port),
        }
        client = Client(f"http://127.0.0.1:{port}")

        def start():
            (server := processes.Process(target=serve, args=[environment], daemon=True)).start()
            eventually(client.is_up)
            return server

        for _ in range(options.kills):
            server = start()
            with ThreadPoolExecutor(CLIENTS) as pool:
                readers = [pool.submit(client.read_until_killed) for _ in range(CLIENTS)]
                time.sleep(rng.uniform(0, LONGEST_LIFE_SECONDS))
                server.kill()
            server.join()
            for reader in readers:
                reader.result()

        stack.callback(start().kill)
        with closing(Store(home, database)) as store:
            eventually(lambda: not waiting(store))
            faults = list(faults_of(store))
        texts = [texts for _, texts in client.acknowledged.values()]
        print(f"{options.kills} kills cut off these requests: {dict(client.cut_off)}")
        signed = sum(len(some) == 4 for some in texts)
        saves = sum(map(len, texts)) - signed
        print(f"acknowledged: {len(texts)} imports, {saves} saves, {signed} signatures")
        print(f"lost: {client.losses()}; faults that `check` finds: {faults}")
        tried = range(1, next(client.numbers))
        for number in tried:
            client.post("/films", content=film(number))
        print(f"all {len(tried)} films again: {client.get('/api/v1/studies')['total']} studies")


if __name__ == "__main__":
    main()
