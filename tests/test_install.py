"""A wheel and an install from a git URL, each made for real and run outside the checkout."""

import json
import os
import shutil
import site
import subprocess
import sys
import sysconfig
import time
import venv
from contextlib import suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

from .films import CHEST, ROOT, chest, image_bytes
from .peers import free_port

# Each folder of the checkout, and where it is installed.
PLACES = {
    "cxrcap": "cxrcap",
    "checkpoints": "cxrcap/checkpoints",
    "train": "cxrcap_train",
    "ui": "cxrcap_ui",
}
NO_NETWORK = ["unshare", "--map-root-user", "--net"]
_NOT_INHERITED = ("CXRCAP_", "GIT_", "GRADIO_", "PYTHON", "SPACE")
ENVIRONMENT = {k: v for k, v in os.environ.items() if not k.startswith(_NOT_INHERITED)}


def run(folder, *command):
    done = subprocess.run(
        command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Install:
    """A venv with cxrcap alone. It borrows the rest from the interpreter that runs the tests."""

    def __init__(self, folder, source):
        venv.create(folder, symlinks=True)
        self.bin = folder / "bin"
        self.site = Path(sysconfig.get_path("purelib", vars={"base": folder}))
        # Python reads no .pth file in a folder named here, so an editable install stays out.
        (self.site / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
        options = ["--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"]
        run(folder, self.bin / "python", "-m", "pip", "install", *options, source)

    def files(self):
        found = (path for path in self.site.glob("*/**/*") if path.is_file())
        return {
            name: path.read_bytes()
            for path in found
            if "__pycache__" not in (name := path.relative_to(self.site).as_posix())
            and ".dist-info/" not in name
        }


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, committed in a repository of its own."""
    folder = tmp_path_factory.mktemp("repository")
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    run(folder, *git, "init")
    run(folder, *git, f"--work-tree={ROOT}", "add", "--all")
    run(folder, *git, "commit", "--no-gpg-sign", "--no-verify", "--message=All")
    run(folder, *git, "checkout", ".")
    return folder


@pytest.fixture(scope="module")
def installed(repository, tmp_path_factory):
    """From a wheel, which `build` makes from an sdist."""
    folder = tmp_path_factory.mktemp("wheel")
    run(folder, sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, repository)
    (wheel,) = folder.glob("*.whl")
    return Install(folder / "venv", wheel)


def test_the_wheel_holds_every_file_and_claims_only_names_of_its_own(repository, installed):
    tracked = run(repository, "git", "ls-files", "-z", *PLACES).split("\0")[:-1]
    wanted = {f"{PLACES[top]}/{rest}" for top, rest in (name.split("/", 1) for name in tracked)}
    assert set(installed.files()) == wanted, "See `packages` and `package-data` in pyproject.toml."


@pytest.mark.slow
def test_a_git_url_installs_what_the_wheel_does(repository, installed, tmp_path):
    """So the tests that follow speak for both."""
    from_git = Install(tmp_path / "venv", f"git+{repository.as_uri()}")
    assert from_git.files() == installed.files()
    for name in ("METADATA", "entry_points.txt"):
        ours, theirs = (next(one.site.glob(f"*.dist-info/{name}")) for one in (from_git, installed))
        assert ours.read_bytes() == theirs.read_bytes()


def test_the_install_cannot_see_the_checkout(installed, tmp_path):
    script = (
        "from importlib.util import find_spec; import sys;"
        "print(*(spec.origin for spec in map(find_spec, sys.argv[1:]) if spec), sep='\\n')"
    )
    names = ["cxrcap", "cxrcap_train", "cxrcap_ui", "checkpoints", "train", "ui"]
    found = run(tmp_path, installed.bin / "python", "-c", script, *names)
    assert found.splitlines() == [str(installed.site / name / "__init__.py") for name in names[:3]]


def test_the_command_line_drafts_with_no_network(installed, tmp_path, chest_draft):
    can_cut = shutil.which("unshare") and subprocess.run([*NO_NETWORK, "true"]).returncode == 0
    command = [installed.bin / "cxrcap", "draft", "--json", CHEST]
    draft = json.loads(run(tmp_path, *(NO_NETWORK if can_cut else []), *command))
    assert (draft["findings"], draft["impression"]) == (
        chest_draft.findings,
        chest_draft.impression,
    )
    if not can_cut:
        pytest.skip("It drafted, but `unshare` cannot cut the network here.")


def test_the_page_and_its_static_files_are_served(installed, tmp_path):
    port = free_port()
    variables = {
        "GRADIO_SERVER_PORT": str(port),
        "CXRCAP_HOME": str(tmp_path / "home"),
    }

    def fetch(path):
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}{path}", timeout=30) as r:
            return r.read()

    app = subprocess.Popen(
        [installed.bin / "cxrcap-app"], cwd=tmp_path, env=ENVIRONMENT | variables
    )
    try:
        page, deadline = b"", time.monotonic() + 120
        while not page and app.poll() is None and time.monotonic() < deadline:
            time.sleep(0.2)
            with suppress(OSError):
                page = fetch("/")
        assert b"/page/static/main.js" in page
        assert fetch("/page/static/main.js") == (ROOT / "ui/static/main.js").read_bytes()
    finally:
        app.kill()
        app.wait()


@pytest.mark.slow
def test_training_runs(installed, tmp_path):
    """`compare` fits heads on the shipped encoder, so unlike `all` it downloads nothing."""
    rows = ["study,split,frontal,findings,impression,mesh"]
    for number in range(12):
        film = (255 * chest()[4 * number :]).astype("uint8")
        (tmp_path / f"{number}.png").write_bytes(image_bytes(film))
        split, code = "train" if number < 8 else "val", "Cardiomegaly" if number % 2 else "Normal"
        rows.append(f"{number},{split},{number}.png,{code}.,{code}.,{code}")
    (tmp_path / "studies.csv").write_text("\n".join(rows))
    options = ["--data", "studies.csv", "--out", "out", "--epochs", "1", "--only", "multilabel"]
    run(tmp_path, installed.bin / "cxrcap-train", "compare", *options)
    assert "| multilabel" in (tmp_path / "out" / "concepts.md").read_text()
