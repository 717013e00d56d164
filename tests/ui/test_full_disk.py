import os
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from ..films import patient_film
from ..peers import find
from ..pinned import pinned_model
from .driver import App, enter, upload

PRIVATE_MOUNTS = ["unshare", "--map-root-user", "--mount"]
can_mount = (
    find("unshare")
    and not subprocess.run([*PRIVATE_MOUNTS, "true"], capture_output=True).returncode
)


def fill(folder, leaving=0):
    with suppress(OSError), (folder / "filler").open("ab", buffering=0) as filler:
        while filler.write(bytes(4096)):
            pass
    os.truncate(folder / "filler", (folder / "filler").stat().st_size - leaving)


@pytest.mark.skipif(not can_mount, reason="a small disk needs `unshare`, and leave to use it")
def test_on_a_full_disk_nothing_is_called_saved_and_nothing_is_lost(tmp_path, new_page):
    (home := tmp_path / "home").mkdir()
    mount = [
        *PRIVATE_MOUNTS,
        "sh",
        "-c",
        'mount -t tmpfs -o size=40m small "$0" && exec "$@"',
        home,
    ]
    app = App(home, "--model", pinned_model(), within=mount)
    with app, httpx.Client(base_url=app.url, trust_env=False) as client:
        disk = Path(f"/proc/{app.process.pid}/root{home}")
        page = enter(new_page(), app.url)
        upload(page, first=patient_film(1))
        expect(page.locator("#edit-impression")).not_to_be_empty()

        fill(disk, leaving=2**19)  # no room for films, but for reports
        refusal = client.post("/api/v1/studies", content=(second := patient_film(2)))
        assert (refusal.status_code, client.get("/health").status_code) == (503, 503)
        assert "disk is full" in refusal.json()["error"]
        page.fill("#edit-impression", "Before.")
        expect(page.locator("#save-state")).to_contain_text("Saved")

        fill(disk)
        page.fill("#edit-impression", "While it is full.")
        expect(page.locator("#save-state")).to_contain_text("disk is full")
        page.keyboard.press("Control+Enter")
        expect(page.locator("#toast")).to_contain_text("Not signed")
        (study,) = client.get("/api/v1/studies").json()["studies"]
        report = f"/api/v1/studies/{study['study']}"
        assert client.get(report).json()["sections"]["impression"] == "Before."

        (disk / "filler").unlink()
        expect(page.locator("#save-state")).to_contain_text("Saved")
        assert client.get(report).json()["sections"]["impression"] == "While it is full."
        assert client.post("/api/v1/studies", content=second).json()[0]["outcome"] == "stored"
        assert len(list(disk.glob("films/*/*"))) == 2
