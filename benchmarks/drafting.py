"""Times drafting from Python and the command line, as multiples of one bare encoder pass."""

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch

from cxrcap import Engine
from cxrcap.imaging.read import read_film, walk


def median_ms(action: Callable[[Any], object], inputs: Sequence[Any]) -> float:
    times = []
    for item in inputs:
        start = time.perf_counter()
        action(item)
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def command(files: Sequence[str]) -> None:
    arguments = [sys.executable, "-m", "cxrcap", "draft", "--json", *files]
    subprocess.run(arguments, capture_output=True, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", help="frontal chest films, or folders of them")
    files = list(walk(parser.parse_args().paths))
    engine = Engine.load()
    readings = [engine.read(file) for file in files]
    with torch.no_grad():
        blank = torch.rand(1, 1, 256, 256, device=engine.device)
        unit = median_ms(lambda film: engine.model.encoder(film).cpu(), [blank] * 10)
    times = {
        "one encoder pass": unit,
        "decode the file": median_ms(read_film, files),
        "`Engine.draft`": median_ms(engine.draft, files),
        "`Engine.write` (a rewrite)": median_ms(engine.write, readings),
        "`cxrcap draft`, one film": median_ms(command, [files[:1]]),
        f"`cxrcap draft`, {len(files)} films": median_ms(command, [files]),
    }
    print("| step | median ms | encoder passes |\n| --- | --- | --- |")
    for name, milliseconds in times.items():
        print(f"| {name} | {milliseconds:.0f} | {milliseconds / unit:.1f} |")


if __name__ == "__main__":
    main()
