import os
import re
import subprocess
import sys
from argparse import ArgumentParser
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cxrcap.errors import SettingsError
from cxrcap.settings import DECLARED, OPTIONS, Node, Settings, add_flags, flag_of

from .films import ROOT


def settings_with(**variables):
    named = {f"CXRCAP_{name}": value for name, value in variables.items()}
    with patch.dict(os.environ, {"CXRCAP_READER": "reader", **named}, clear=True):
        return Settings.from_environment()


def test_every_connection_is_off_unless_asked_for():
    settings = settings_with(DICOM_SENDERS="XRAY")
    assert (settings.receiver, settings.watch, settings.pacs) == (None, None, None)


def test_a_whole_set_up():
    settings = settings_with(
        DICOM_LISTEN="11112",
        DICOM_SENDERS=" ROOM 1@10.0.0.5, LOCAL ",
        AE_TITLE="CXR",
        PACS="MAIN@pacs.example:104",
        PACS_GETS="SR, overlay",
    )
    assert settings.receiver == Node("CXR", "127.0.0.1", 11112)
    assert settings.senders == (Node("ROOM 1", "10.0.0.5"), Node("LOCAL", "127.0.0.1"))
    assert settings.pacs == Node("MAIN", "pacs.example", 104)
    assert (settings.pacs_gets, settings.auto_send) == (("sr", "overlay"), "received")
    assert settings_with(PACS="MAIN@pacs.example:104").auto_send == "received"


@pytest.mark.parametrize(
    ("variables", "named"),
    [
        ({"DICOM_LISTEN": "11112"}, "CXRCAP_DICOM_SENDERS"),
        ({"DICOM_LISTEN": "70000", "DICOM_SENDERS": "A"}, "CXRCAP_DICOM_LISTEN"),
        ({"PACS": "pacs.example:104"}, "TITLE@HOST:PORT"),
        ({"AE_TITLE": "SEVENTEEN_LETTERS"}, "16"),
        ({"PACS_GETS": "sr,docx"}, "dicom-pdf"),
        ({"AUTO_SEND": "all,none"}, "one of"),
        ({"URL": "https://cxr.example/path"}, "no path"),
        ({"PROXY": "proxy.example"}, "--proxy"),
        ({"PROXY_HEADER": "Remote-User"}, "needs CXRCAP_PROXY and CXRCAP_URL"),
        ({"DEMO_MINUTES": "nan"}, "1440"),
        ({"DEMO": "maybe"}, r"^CXRCAP_DEMO \(--demo\) has 'maybe'. Give one of: on, off.$"),
        ({"DICOM_LISTEN": "104", "DICOM_SENDERS": "A, B@"}, "has 'B@'"),
        ({"AE_TITLE": "not UTF-8 \udcff"}, "ASCII"),
        ({"TLS_KEY": "key.pem"}, "needs CXRCAP_TLS_CERTIFICATE"),
    ],
)
def test_a_bad_value_is_named(variables, named):
    with pytest.raises(SettingsError, match=named):
        settings_with(**variables)


@given(st.text("Aé \\,@:.019", max_size=12), st.text("a .-:@", max_size=4), st.integers(-1, 70_000))
def test_any_address_is_usable_or_refused(title, host, port):
    with suppress(SettingsError):
        pacs = settings_with(PACS=f"{title}@{host}:{port}").pacs
        assert pacs.title
        assert pacs.title.isascii()
        assert 0 < pacs.port < 2**16
        assert settings_with(PACS=str(pacs)).pacs == pacs


def test_a_flag_outranks_its_variable():
    add_flags(parser := ArgumentParser(), *OPTIONS)
    with patch.dict(os.environ, {"GRADIO_SERVER_PORT": "1", "CXRCAP_READER": "Ann"}, clear=True):
        flags = parser.parse_args(["--port", "2", "--url", "HTTPS://Cxr.Example:443/"])
        settings = Settings.from_environment(flags)
    assert (settings.port, settings.reader, settings.url) == (2, "Ann", "https://cxr.example")


def test_a_space_is_a_demo_on_every_address_and_nothing_else_is():
    with patch.dict(os.environ, {"SPACE_ID": "someone/cxrcap"}, clear=True):
        space = Settings.from_environment()
    assert [(x.demo, x.host) for x in (space, settings_with())] == [
        (True, "0.0.0.0"),
        (False, "127.0.0.1"),
    ]


def test_a_blank_gives_the_default():
    blanks = {variable.removeprefix("CXRCAP_"): " " for variable in OPTIONS["hospital"]}
    assert settings_with(**blanks) == settings_with(PACS_GETS=",") == settings_with()
    add_flags(parser := ArgumentParser(), "hospital")
    with patch.dict(os.environ, {"CXRCAP_PACS": "MAIN@pacs.example:104"}):
        assert Settings.from_environment(parser.parse_args(["--pacs", ""])).pacs is None


def test_settings_made_in_code_take_nothing_from_the_environment():
    with patch.dict(os.environ, {"CXRCAP_PACS": "A@pacs.example:1", "CXRCAP_DATABASE": "x"}):
        settings = Settings(Path("visit"), "Visitor")
    assert (settings.pacs, settings.database) == (None, "")


def test_the_databases_password_is_not_shown():
    url = "postgresql://ann:hunter2@db.example/cxrcap"
    assert settings_with(DATABASE=url).database == url
    assert "hunter2" not in repr(settings_with(DATABASE=url))
    with pytest.raises(SettingsError) as refusal:
        settings_with(DATABASE=url, PACS="nowhere")
    assert "hunter2" not in f"{refusal.value} {refusal.value.__context__}"


def test_flags_are_declared_without_loading_pydantic():
    code = "import sys, cxrcap.settings; sys.exit('pydantic' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


def test_the_manual_has_every_setting_with_its_flag_and_default_and_no_other():
    manual = (ROOT / "docs" / "settings.md").read_text(encoding="utf-8")
    rows = re.findall(r"(?m)^\| `(\w+)` \| `(--[\w-]+)` \| .+ \| (.+) \|$", manual)
    declared = [(x, flag_of(x)) for variables in OPTIONS.values() for x in variables]
    assert sorted(row[:2] for row in rows) == sorted(declared)
    defaults = {variable: default for variable, _, default in rows}
    for field in fields(Settings):
        value = ",".join(field.default) if isinstance(field.default, tuple) else field.default
        if value and isinstance(value, str | int | float):
            assert defaults[DECLARED[field.name].variable].startswith(f"`{value}`")
