"""Each long command's peak memory on a table of films, and on one ten times as long."""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from train.data.prepare.records import write_table
from train.data.studies import read_studies

REPLAYED_PICTURES = 50
COMMANDS = {
    "draft": "cxrcap draft {}/films --json --explain --children",
    "evaluate": "train evaluate --data {0}/studies.csv",
    "site": "train evaluate --data {0}/site.csv --report {0}/report.html",
    "calibrate": "train calibrate --data {0}/site.csv --out {0}/model",
    "prepare": "train prepare table {0}/plain.csv --out {0}/prepared",
}
RUN = "import runpy, sys; runpy.run_module(sys.argv.pop(1), run_name='__main__')"
REPLAY = """
from cxrcap.models import checkpoint
def replaying(*arguments, real=checkpoint.onnx_encoder):
    encode, known = real(*arguments), {}
    def replay(squares):
        if (key := hash(squares.numpy().tobytes())) not in known:
            known[key] = encode(squares)
        return tuple(part.clone() for part in known[key])
    return replay
checkpoint.onnx_encoder = replaying
"""


def write_tables(data: Path, folder: Path, count: int, pictures: int) -> None:
    """Of `count` training studies, whose films are different files of so many pictures."""
    with data.open(encoding="utf-8") as stream:
        codes = {row["study"]: row["mesh"] for row in csv.DictReader(stream)}
    usable = [s for s in read_studies(data) if s.split == "train" and s.frontal and s.findings]
    studies = {f"films/{number}.jpg": study for number, study in enumerate(usable[:count])}
    (folder / "films").mkdir()
    for number, name in enumerate(studies):
        (folder / name).write_bytes(usable[number % pictures].frontal.read_bytes() + name.encode())
    rows = [(s.name, "val", n, s.findings, s.impression, codes[s.name]) for n, s in studies.items()]
    header = ("study", "split", "frontal", "findings", "impression", "mesh")
    write_table(folder / "studies.csv", header, rows)
    labels = ("abnormal", "cardiomegaly", "opacity", "effusion")
    rows = [(n, *(int(x in (s.concepts or ())) for x in labels)) for n, s in studies.items()]
    write_table(folder / "site.csv", ("image", *labels), rows)
    rows = [(name, study.findings) for name, study in studies.items()]
    write_table(folder / "plain.csv", ("image", "report"), rows)


def peak_megabytes(command: str, replay: bool) -> float:
    code = (REPLAY if replay else "") + RUN
    child = subprocess.Popen(
        [sys.executable, "-c", code, *command.split()], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    # `draft` ends in 1 if it refused a film.
    if os.waitstatus_to_exitcode(status) not in (0, int(command.startswith("cxrcap"))):
        sys.exit(f"`{command}` failed.")
    return usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="Open-I's table of studies")
    parser.add_argument("--films", type=int, default=150)
    parser.add_argument("--only", nargs="+", choices=COMMANDS, default=COMMANDS)
    parser.add_argument(
        "--replay",
        action="store_true",
        help=f"copy {REPLAYED_PICTURES} pictures, and run the image networks once on each",
    )
    options = parser.parse_args()
    for name in options.only:
        peaks = []
        for count in (options.films, 10 * options.films):
            with tempfile.TemporaryDirectory() as folder:
                pictures = REPLAYED_PICTURES if options.replay else count
                write_tables(options.data, Path(folder), count, pictures)
                peaks.append(peak_megabytes(COMMANDS[name].format(folder), options.replay))
        print(
            f"| {name} | {peaks[0]:.0f} | {peaks[1]:.0f} | {peaks[1] / peaks[0]:.2f} |", flush=True
        )


if __name__ == "__main__":
    main()
