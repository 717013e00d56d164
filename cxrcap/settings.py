"""What the operator can set, by environment variable or by flag."""

import getpass
import os
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from pathlib import Path
from typing import NamedTuple, TypeVar

from platformdirs import user_data_path

from .errors import SettingsError
from .models.promotion import promoted_model

LOOPBACK = "127.0.0.1"
DICOM_KINDS = ("sr", "dicom-pdf", "overlay")

# By group, each variable with the form of its value and its meaning.
OPTIONS = {
    "store": {
        "CXRCAP_HOME": ("DIR", "where studies are kept"),
        "CXRCAP_DATABASE": ("URL", "a PostgreSQL database, in place of SQLite"),
    },
    "model": {"CXRCAP_MODEL": ("DIR", "a model folder, in place of the shipped one")},
    "page": {
        "GRADIO_SERVER_NAME": ("ADDRESS", "where to listen; any but loopback needs accounts"),
        "GRADIO_SERVER_PORT": ("PORT", "the port"),
        "CXRCAP_READER": ("NAME", "who signs while there are no accounts"),
        "CXRCAP_EXAMPLES": ("DIR", "films that an empty worklist offers"),
        "CXRCAP_URL": ("URL", "the address that readers use, as https://HOST"),
        "CXRCAP_TLS_CERTIFICATE": ("FILE", "serve HTTPS with this PEM certificate"),
        "CXRCAP_TLS_KEY": ("FILE", "its key, if that is in another file"),
        "CXRCAP_PROXY": ("ADDRESSES", "addresses or networks of trusted proxies"),
        "CXRCAP_PROXY_HEADER": ("HEADER", "take the reader's name from this header of theirs"),
        "CXRCAP_DEMO": ("on|off", "a public demo that keeps nothing; on in a Space"),
        "CXRCAP_DEMO_MINUTES": ("MINUTES", "how long a visitor's worklist outlasts an upload"),
    },
    "hospital": {
        "CXRCAP_AE_TITLE": ("TITLE", "cxrcap's own AE title"),
        "CXRCAP_DICOM_LISTEN": ("[ADDRESS:]PORT", "receive films here"),
        "CXRCAP_DICOM_SENDERS": ("TITLE@HOST,...", "who may send them"),
        "CXRCAP_WATCH": ("DIR", "a folder to import from"),
        "CXRCAP_PACS": ("TITLE@HOST:PORT", "where reports go"),
        "CXRCAP_PACS_GETS": ("KINDS", f"any of {', '.join(DICOM_KINDS)}"),
        "CXRCAP_AUTO_SEND": ("all|received|none", "which reports go when signed"),
        "CXRCAP_INSTITUTION": ("NAME", "the institution named in DICOM exports"),
    },
}
_FLAGS_UNLIKE_THEIR_VARIABLES = {"GRADIO_SERVER_NAME": "--host", "GRADIO_SERVER_PORT": "--port"}

# An AE title is up to 16 characters of ASCII. These leave out \ and the separators , and @.
_TITLE = r"(?P<title>(?! )(?:(?![\\,@])[ -~]){1,16})"
_HOST = r"(?P<host>[A-Za-z0-9_-]{1,63}(?:\.[A-Za-z0-9_-]{1,63})*)"
_PORT = r"(?P<port>[0-9]{1,5})"

_Value = TypeVar("_Value")


class Node(NamedTuple):
    """A DICOM application on the network."""

    title: str
    host: str
    port: int = 0  # none for a sender

    def __str__(self) -> str:
        return f"{self.title}@{self.host}" + (f":{self.port}" if self.port else "")


@dataclass(frozen=True)
class Settings:
    home: Path
    reader: str
    database: str = field(default="", repr=False)  # the URL can hold a password
    model: Path | None = None

    host: str = LOOPBACK
    port: int | None = None
    examples: Path | None = None
    url: str = ""
    tls_certificate: Path | None = None
    tls_key: Path | None = None
    proxies: tuple[IPv4Network | IPv6Network, ...] = ()
    proxy_header: str = ""
    demo: bool = False
    demo_minutes: float = 60
    zero_gpu: bool = False

    institution: str = ""
    title: str = "CXRCAP"
    receiver: Node | None = None
    senders: tuple[Node, ...] = ()
    watch: Path | None = None
    pacs: Node | None = None
    pacs_gets: tuple[str, ...] = ("sr",)  # of DICOM_KINDS
    auto_send: str = "received"  # or all, or none. An upload may be another hospital's patient

    @classmethod
    def from_environment(cls, flags: Namespace | None = None) -> "Settings":
        """`flags`, from a parser that `add_flags` has prepared, outrank the environment."""
        given = _Given(
            {**os.environ, **{k: v for k, v in vars(flags or Namespace()).items() if v is not None}}
        )
        home = given.path("CXRCAP_HOME") or user_data_path("cxrcap", appauthor=False)
        is_space = bool(given.text("SPACE_ID"))
        title = given.node("CXRCAP_AE_TITLE", _TITLE, "up to 16 ASCII characters")
        own_title = title.title if title else cls.title
        listen = given.node("CXRCAP_DICOM_LISTEN", f"(?:{_HOST}:)?{_PORT}", "PORT or ADDRESS:PORT")
        port = given.node("GRADIO_SERVER_PORT", _PORT, "a port from 1 to 65535")
        given.require("CXRCAP_TLS_KEY", "CXRCAP_TLS_CERTIFICATE")
        given.require("CXRCAP_PROXY_HEADER", "CXRCAP_PROXY", "CXRCAP_URL")
        return cls(
            home=home,
            reader=given.text("CXRCAP_READER") or login_name(),
            database=given.text("CXRCAP_DATABASE"),
            model=given.path("CXRCAP_MODEL") or promoted_model(home),
            host=given.text("GRADIO_SERVER_NAME") or ("0.0.0.0" if is_space else cls.host),
            port=port.port if port else None,
            examples=given.path("CXRCAP_EXAMPLES"),
            url=given.parsed("CXRCAP_URL", _origin, "https://HOST, with no path") or "",
            tls_certificate=given.path("CXRCAP_TLS_CERTIFICATE"),
            tls_key=given.path("CXRCAP_TLS_KEY"),
            proxies=given.parsed("CXRCAP_PROXY", _networks, "IP addresses or networks") or (),
            proxy_header=given.text("CXRCAP_PROXY_HEADER"),
            demo=given.choice("CXRCAP_DEMO", ("on", "off"), "on" if is_space else "off") == "on",
            demo_minutes=given.parsed("CXRCAP_DEMO_MINUTES", _minutes, "a number up to 1440")
            or cls.demo_minutes,
            zero_gpu=given.text("SPACES_ZERO_GPU").lower() in ("1", "t", "true"),
            institution=given.text("CXRCAP_INSTITUTION"),
            title=own_title,
            receiver=listen._replace(title=own_title) if listen else None,
            senders=given.senders() if listen else (),
            watch=given.path("CXRCAP_WATCH"),
            pacs=given.node("CXRCAP_PACS", f"{_TITLE}@{_HOST}:{_PORT}", "TITLE@HOST:PORT"),
            pacs_gets=given.choices("CXRCAP_PACS_GETS", DICOM_KINDS) or cls.pacs_gets,
            auto_send=given.choice("CXRCAP_AUTO_SEND", ("all", "received", "none"), cls.auto_send),
        )

    @property
    def is_shared(self) -> bool:
        """Whether other computers can reach the page, directly or through a proxy."""
        return bool(not is_loopback(self.host) or self.proxies or self.url or self.demo)

    def required_pacs(self) -> Node:
        if self.pacs is None:
            raise SettingsError("No PACS is set. Set CXRCAP_PACS to TITLE@HOST:PORT.")
        return self.pacs


def flag_of(variable: str) -> str:
    usual = "--" + variable.removeprefix("CXRCAP_").lower().replace("_", "-")
    return _FLAGS_UNLIKE_THEIR_VARIABLES.get(variable, usual)


def add_flags(parser: ArgumentParser, *groups: str) -> None:
    for group in groups:
        flags = parser.add_argument_group(f"{group} settings")
        for variable, (form, meaning) in OPTIONS[group].items():
            help_text = f"{meaning} [{variable}]"
            flags.add_argument(flag_of(variable), dest=variable, metavar=form, help=help_text)


def login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user often has no name
        return f"user {os.getuid()}"


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _networks(text: str) -> tuple[IPv4Network | IPv6Network, ...]:
    return tuple(map(ip_network, _items(text)))


def _origin(text: str) -> str:
    """As a browser writes it in an Origin header."""
    if not (match := re.fullmatch(f"(https?)://{_HOST}(?::{_PORT})?/?", text.lower())):
        raise ValueError(text)
    return match[0].removesuffix("/").removesuffix(":443" if match[1] == "https" else ":80")


def _minutes(text: str) -> float:
    if not 0 < float(text) <= 24 * 60:
        raise ValueError(text)
    return float(text)


class _Given:
    """The values as text, by variable."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self._values = values

    def _refusal(self, variable: str, form: str, text: str = "") -> SettingsError:
        text = text or self.text(variable)
        return SettingsError(f"{variable} ({flag_of(variable)}) has {text!r}. Give {form}.")

    def text(self, variable: str) -> str:
        return self._values.get(variable, "").strip()

    def require(self, variable: str, *others: str) -> None:
        if self.text(variable) and (missing := [x for x in others if not self.text(x)]):
            raise SettingsError(f"{variable} needs {' and '.join(missing)} to be set too.")

    def path(self, variable: str) -> Path | None:
        value = self._values.get(variable)
        return Path(os.path.expanduser(value)).resolve() if value else None

    def parsed(self, variable: str, parse: Callable[[str], _Value], form: str) -> _Value | None:
        try:
            return parse(text) if (text := self.text(variable)) else None
        except ValueError:
            raise self._refusal(variable, form) from None

    def choice(self, variable: str, allowed: Sequence[str], default: str) -> str:
        if (chosen := self.text(variable).lower() or default) not in allowed:
            raise self._refusal(variable, f"one of: {', '.join(allowed)}")
        return chosen

    def choices(self, variable: str, allowed: Sequence[str]) -> tuple[str, ...]:
        chosen = tuple(dict.fromkeys(_items(self.text(variable).lower())))
        if set(chosen) - set(allowed):
            raise self._refusal(variable, f"some of: {', '.join(allowed)}")
        return chosen

    def node(self, variable: str, pattern: str, form: str, text: str = "") -> Node | None:
        if not (text := text or self.text(variable)):
            return None
        match = re.fullmatch(pattern, text)
        parts = match.groupdict() if match else {}
        if not match or not 0 < int(parts.get("port", 1)) < 2**16:
            raise self._refusal(variable, form, text)
        host = parts.get("host") or LOOPBACK
        return Node(parts.get("title", "").strip(), host, int(parts.get("port", 0)))

    def senders(self) -> tuple[Node, ...]:
        variable, form = "CXRCAP_DICOM_SENDERS", "TITLE@HOST for each sender, with commas between"
        if not (items := _items(self.text(variable))):
            raise SettingsError(
                f"The DICOM receiver takes named senders only. Set {variable}: {form}."
            )
        nodes = (self.node(variable, f"{_TITLE}(?:@{_HOST})?", form, item) for item in items)
        return tuple(filter(None, nodes))
