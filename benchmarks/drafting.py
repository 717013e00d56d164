"""Times drafting beside its peers, each in a process of its own, on the same films."""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from copy import copy
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from cxrcap import Engine
from cxrcap.imaging.read import read_film, walk
from cxrcap.language.labeller import Mention
from cxrcap.models.device import choose_device

FASTEST_PEER = "DeiT-small + DistilGPT2"
PEER_FILMS = {FASTEST_PEER: 12, "CvT2DistilGPT2": 3, "cxrcap, run the plain way": 30}
PEER_BATCHES = (32, 64)
OWN_FILMS = 200
TYPED = "The heart is mildly enlarged. Patchy opacity lies at the right base. No pneumothorax."


def milliseconds(action: Callable[[Any], object], inputs: Iterable[Any]) -> list[float]:
    times = []
    for item in inputs:
        start = time.perf_counter()
        action(item)
        times.append(1000 * (time.perf_counter() - start))
    return times


def apart(work: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def time_peer(name: str, files: Sequence[str]) -> tuple[list[float], dict[int, float]]:
    """Each film's time, and films a second by batch size."""
    from .peers import PEERS

    caption = PEERS[name](choose_device())
    times = milliseconds(caption, [[file] for file in files[: PEER_FILMS[name] + 1]])[1:]
    sizes = PEER_BATCHES if name == FASTEST_PEER else ()
    return times, {size: 1000 * size / milliseconds(caption, [files[:size]])[0] for size in sizes}


def time_own(files: Sequence[str]) -> dict[str, list[float]]:
    """Each film's draft, and its rewrite with an effusion called."""
    engine, drafts = Engine.load(), []
    times = milliseconds(lambda file: drafts.append(engine.draft(file)), files[:OWN_FILMS])
    change = [Mention("effusion", side="left")]
    rewrite, readings = partial(engine.write, changes=change), [d.reading for d in drafts]
    return {
        "`Engine.draft`": times,
        "its first draft": times[:1],
        "a rewrite": milliseconds(rewrite, readings),
        "a rewrite from stored features": milliseconds(rewrite, map(copy, readings)),
        "`Engine.impression`": milliseconds(engine.impression, [d.findings for d in drafts[:50]]),
        "`Engine.complete`, at each key": [
            time
            for draft in drafts[:5]
            for time in milliseconds(partial(engine.complete, draft=draft), accumulate(TYPED))
        ],
    }


def time_folder(files: Sequence[str]) -> float:
    engine = Engine.load()
    return milliseconds(lambda some: list(engine.draft_all(some)), [files])[0]


def time_stages(files: Sequence[str]) -> dict[str, float]:
    engine, spent = Engine.load(), {}

    def timed(name: str, work: Callable[..., Any], *arguments: Any) -> Any:
        start = time.perf_counter()
        result = work(*arguments)
        spent[name] = spent.get(name, 0) + time.perf_counter() - start
        return result

    writer = engine._writer
    for name, owner, method in [
        ("encoder", engine, "encode"),
        ("SAT's sentences", writer, "_by_sat"),
        ("GPT's sentences", writer.continuer, "write"),
        ("word attention", writer, "attention"),
    ]:
        setattr(owner, method, partial(timed, name, getattr(owner, method)))
    for file in files[: OWN_FILMS // 2]:
        timed("draft", engine.draft, file)
        film = timed("decoding the file", read_film, file)
        timed("finding the chest", engine.screener.prepare, film)
    total = spent.pop("draft")
    spent["gate, calls, Grad-CAM and the rest"] = total - sum(spent.values())
    return {name: seconds / total for name, seconds in spent.items()}


def command(name: str, files: Sequence[str]) -> None:
    with tempfile.TemporaryDirectory() as home:
        arguments = [sys.executable, "-m", "cxrcap", name, "--json", *files]
        environment = os.environ | {"CXRCAP_HOME": home}
        subprocess.run(arguments, capture_output=True, check=True, env=environment)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", help="64 or more frontal chest PNG or JPEG films")
    files = list(walk(parser.parse_args().paths))

    peers = {name: apart(time_peer, name, files) for name in PEER_FILMS}
    rows = {name: times for name, (times, _) in peers.items()}
    rows |= apart(time_own, files)
    peer = np.median(rows[FASTEST_PEER])
    print("| one film | median ms | 95th percentile | times faster, median | and 95th percentile |")
    print("| --- | --- | --- | --- | --- |")
    for name, times in rows.items():
        median, slow = np.percentile(times, [50, 95])
        print(f"| {name} | {median:.0f} | {slow:.0f} | {peer / median:.1f} | {peer / slow:.1f} |")

    rates = {f"{FASTEST_PEER}, batch of {n}": rate for n, rate in peers[FASTEST_PEER][1].items()}
    best = max(rates.values())
    rates["`Engine.draft_all`"] = 1000 * len(files) / apart(time_folder, files)
    for name in ("draft", "import"):
        one, whole = milliseconds(partial(command, name), [files[:1], files])
        rates[f"`cxrcap {name}`, with its {one / 1000:.1f} s start"] = 1000 * len(files) / whole
    print(f"\n| {len(files)} films | films a second | times the peer's best |\n| --- | --- | --- |")
    for name, rate in rates.items():
        print(f"| {name} | {rate:.1f} | {rate / best:.1f} |")

    print("\n| stage | share of a draft |\n| --- | --- |")
    for name, share in apart(time_stages, files).items():
        print(f"| {name} | {share:.0%} |")


if __name__ == "__main__":
    main()
