"""No entry point tries to reach anything, or leaves a file in the user's home."""

import json
import os
import subprocess
import sys

import pytest

from .films import ROOT, patient_film
from .peers import find

PYTHON = """
from cxrcap import Engine
Engine.load().draft("{folder}/film.dcm")
"""

COMMANDS = """
from pathlib import Path
from cxrcap.__main__ import main
from cxrcap.exchange.formats import FORMATS

def run(line):
    assert main(line.split()) == 0, line

run("draft {folder}/film.dcm --explain --figures {folder}/figures")
run("import {folder}/film.dcm")

from cxrcap.store.database import Store
from cxrcap.store.worklist import all_studies
from tests.store.helpers import sign

store = Store(Path("{folder}/store"))
(study,) = (one.uid for one in all_studies(store))
sign(store, study, findings="Clear.", impression="Normal.")
forms = "".join(" --as " + form for form in FORMATS if form != "overlay")
run("export " + study + forms + " --out {folder}/out")
for line in ("list", "status", "audit", "users add Ann --no-password", "check"):
    run(line)
run("backup {folder}/backup")
run("restore {folder}/backup --home {folder}/restored")
run("erase --yes " + study)
"""

TRAIN = """
from train.__main__ import main
assert main("evaluate --data {folder}/studies.csv".split()) == 0
"""

PAGE = """
import os, signal
from pathlib import Path
from urllib.request import Request, urlopen
from tests.ui.driver import App

os.environ.pop("ORT_DISABLE_TELEMETRY", None)  # the app has to set it for itself
app = App(Path("{folder}/store"), "--port", 7860).start()
film = Path("{folder}/film.dcm").read_bytes()
try:
    for path, body in (("", None), ("config", None), ("api/v1/studies", film)):
        request = Request("http://127.0.0.1:7860/" + path, body)
        request.add_header("X-Visitor", "0" * 32)
        reply = urlopen(request)
    assert b'"drafted"' in reply.read()
finally:
    app.process.send_signal(signal.SIGTERM)  # a library may save its telemetry for the exit
    app.process.wait()
"""


@pytest.fixture
def attempts_of(tmp_path):
    unshare = [find("unshare"), "--map-root-user", "--net"]
    if not (unshare[0] and find("ip")) or subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("no network namespace can be made here; it takes Linux, unshare and ip")
    (home := tmp_path / "home").mkdir()
    (tmp_path / "film.dcm").write_bytes(patient_film(1))
    (tmp_path / "studies.csv").write_text(
        "study,split,frontal,findings,impression,mesh\n"
        "a,val,film.dcm,The heart is enlarged.,Cardiomegaly.,Cardiomegaly\n"
    )

    def run(script, **variables):
        # Not the tests' own environment, in which importing cxrcap has turned telemetry off.
        environment = {
            "PATH": f"{os.defpath}:/usr/sbin:/sbin",
            "HOME": str(home),
            "CXRCAP_HOME": str(tmp_path / "store"),
            "OMP_NUM_THREADS": "1",
        }
        command = [sys.executable, "-c", script.format(folder=tmp_path)]
        watched = [*unshare, sys.executable, "-m", "tests.namespace", tmp_path / "report", *command]
        done = subprocess.run(watched, cwd=ROOT, env=environment | variables, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        files = (path.relative_to(home) for path in home.rglob("*") if path.is_file())
        assert [file for file in files if not {"matplotlib", "fontconfig"} & set(file.parts)] == []
        return [tuple(one) for one in json.loads((tmp_path / "report").read_text())]

    return run


def test_an_attempt_is_seen(attempts_of):
    script = """
import socket
with socket.create_server(("127.0.0.2", 4000)):
    socket.create_connection(("127.0.0.2", 4000))
with socket.socket(type=socket.SOCK_DGRAM) as own:
    own.bind(("127.0.0.3", 4001))
    own.sendto(b"", own.getsockname())
"""
    assert attempts_of(script) == [("127.0.0.2", 4000), ("127.0.0.3", 4001)]


@pytest.mark.parametrize("script", [PYTHON, COMMANDS, TRAIN], ids=["python", "commands", "train"])
def test_a_program_reaches_nothing(attempts_of, script):
    assert attempts_of(script) == []


@pytest.mark.parametrize(
    "space",
    [{}, pytest.param({"SPACE_ID": "a/b", "SYSTEM": "spaces"}, marks=pytest.mark.slow)],
    ids=["site", "demo"],
)
def test_the_page_reaches_only_itself(attempts_of, space):
    assert set(attempts_of(PAGE, **space)) - {("::1", 7860)} == {("127.0.0.1", 7860)}
