"""A PostgreSQL server of the tests' own, on a socket in a private folder."""

import os
import shutil
import subprocess
import tempfile
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

import psycopg

from .peers import eventually


def find_programs():
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
    )
    return found and Path(found).resolve().parent


class PostgreSQL:
    def __init__(self):
        self.folder, self._numbers = Path(tempfile.mkdtemp(prefix="pg-")), count()
        self._as = {"user": "nobody", "cwd": self.folder} if os.geteuid() == 0 else {}  # never root
        if self._as:
            shutil.chown(self.folder, "nobody")
        command = [
            find_programs() / "initdb",
            "-U",
            "cxrcap",
            "-E",
            "UTF8",
            "--no-sync",
            "-A",
            "trust",
        ]
        subprocess.run(
            [*command, self.folder / "data"], check=True, capture_output=True, **self._as
        )

    def start(self):
        command = [find_programs() / "postgres", "-D", self.folder / "data", "-k", self.folder]
        self.process = subprocess.Popen(
            [*command, "-h", "", "-F"], stderr=subprocess.DEVNULL, **self._as
        )
        eventually(self._answers)
        return self

    def _url(self, name):
        return f"postgresql://cxrcap@/{name}?host={self.folder}"

    def _answers(self):
        try:
            psycopg.connect(self._url("postgres")).close()
        except psycopg.OperationalError:
            return False
        return True

    def new_database(self, copy_of=""):
        name, template = f"store{next(self._numbers)}", urlsplit(copy_of).path[1:] or "template1"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self._url(name)

    def stop(self):
        self.process.send_signal(2)  # without waiting for clients
        self.process.wait()
