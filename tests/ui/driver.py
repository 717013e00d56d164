"""The real app in its own process, and a real browser on it. The benchmarks use this too."""

import os
import shutil
import subprocess
import sys
import time

from ..films import ROOT
from ..peers import free_port

# The first two rows spare each new window two processes. The list replaces Playwright's own, of
# which the other rows keep what would call out or hold a page back.
_FEATURES_OFF = (
    "SpareRendererForSitePerProcess,WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,"
    "PreloadTopChromeWebUI,RenderDocument,"
    "AimEnabled,DialMediaRouteProvider,HttpsUpgrades,LensOverlay,MediaRouter,"
    "NetworkTimeServiceQuerying,OptimizationHints,PaintHolding,Translate"
)


class App:
    def __init__(self, home, *flags, within=(), **environment):
        """`within` is a command that runs the app's own."""
        self.home, self.port = home, free_port()
        self.log = home.with_suffix(f".{self.port}.log")
        self.command, self.environment = (
            [*within, sys.executable, "app.py", *map(str, flags)],
            environment,
        )
        self.url = f"http://127.0.0.1:{self.port}/"

    def start(self, wait=True):
        settings = {
            "CXRCAP_HOME": str(self.home),
            "CXRCAP_READER": "Reader One",
            "GRADIO_SERVER_PORT": str(self.port),
        }
        with self.log.open("a") as log:
            self._logged = log.tell()
            self.process = subprocess.Popen(
                self.command,
                cwd=ROOT,
                env=os.environ | settings | self.environment,
                stdout=log,
                stderr=log,
            )
        return self.wait() if wait else self

    def wait(self):
        deadline = time.monotonic() + 180
        while self.process.poll() is None and time.monotonic() < deadline:
            if b"Running on" in self.log.read_bytes()[self._logged :]:
                return self
            time.sleep(0.1)
        self.kill()
        raise RuntimeError(f"The app did not start:\n{self.log.read_text()}")

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()


def launch_chromium(playwright):
    path = os.environ.get("CXRCAP_CHROMIUM") or shutil.which("chromium")
    flags = ["--disable-gpu", f"--disable-features={_FEATURES_OFF}"]
    return playwright.chromium.launch(executable_path=path, args=flags)


def launch_firefox(playwright):
    """The Firefox that people have, over WebDriver BiDi. None if there is none."""
    path = shutil.which("firefox-esr") or shutil.which("firefox")
    return path and playwright.firefox.launch(channel="moz-firefox", executable_path=path)


LAUNCHERS = {"chromium": launch_chromium, "firefox": launch_firefox}


def enter(page, url):
    page.goto("about:blank")
    page.goto(url)
    page.wait_for_selector("#cxrcap[data-ready]")
    return page


def wait_for_study(page, uid):
    page.wait_for_selector(f'#cxrcap[data-study="{uid}"] #main-viewer[data-film]')


def upload(page, **files):
    payloads = [
        {"name": n, "mimeType": "application/octet-stream", "buffer": b} for n, b in files.items()
    ]
    page.set_input_files("#file-input", payloads)


def log_in(page, name, password):
    page.fill("[name=username]", name)
    page.fill("[name=password]", password)
    page.press("[name=password]", "Enter")
