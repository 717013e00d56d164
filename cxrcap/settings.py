"""What the operator can set, by environment variable or by flag."""

import getpass
import os
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from ipaddress import IPv4Network, IPv6Network, ip_address
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, get_args

from platformdirs import user_data_path

from .errors import SettingsError

LOOPBACK = "127.0.0.1"
AUTOMATIC = "auto"  # the best device here
PROMOTED_FOLDERS = "[0-9][0-9][0-9][0-9]"
DicomKind = Literal["sr", "dicom-pdf", "overlay"]
DICOM_KINDS: tuple[str, ...] = get_args(DicomKind)

# An AE title is up to 16 characters of ASCII. These leave out \ and the separators , and @.
_TITLE = r"(?P<title>(?! )(?:(?![\\,@])[ -~]){1,16})"
_HOST = r"(?P<host>[A-Za-z0-9_-]{1,63}(?:\.[A-Za-z0-9_-]{1,63})*)"
_PORT = r"(?P<port>[0-9]{1,5})"


class Node(NamedTuple):
    """A DICOM application on the network."""

    title: str
    host: str
    port: int = 0  # none for a sender

    def __str__(self) -> str:
        return f"{self.title}@{self.host}" + (f":{self.port}" if self.port else "")


@dataclass(frozen=True)
class Option:
    """How a field of `Settings` is given. pydantic checks the value against the field's type."""

    group: str  # of flags; with none, the host platform sets the variable and there is no flag
    variable: str
    form: str = ""  # of the value, for --help
    meaning: str = ""
    read: Callable[[str], object] = str.strip  # raises ValueError with a repr of the text at fault
    limits: Mapping[str, Any] = field(default_factory=dict)  # for pydantic's Field
    advice: str = ""  # what to give in place of a bad value, if `form` does not say enough
    needs: tuple[str, ...] = ()  # other variables
    flag: str = ""  # if it does not follow from the variable


def _path(text: str) -> Path:
    return Path(os.path.expanduser(text)).resolve()


def _word(text: str) -> str:
    return text.strip().lower()


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _switch(text: str) -> bool:
    if _word(text) not in ("on", "off"):
        raise ValueError(repr(text))
    return _word(text) == "on"


def _origin(text: str) -> str:
    """As a browser writes it in an Origin header."""
    if not (match := re.fullmatch(f"(https?)://{_HOST}(?::{_PORT})?/?", _word(text))):
        raise ValueError(repr(text))
    return match[0].removesuffix("/").removesuffix(":443" if match[1] == "https" else ":80")


def _node(pattern: str, text: str) -> Node:
    match = re.fullmatch(pattern, text.strip())
    parts = match.groupdict() if match else {}
    if not match or not 0 < int(parts.get("port", 1)) < 2**16:
        raise ValueError(repr(text))
    host = parts.get("host") or LOOPBACK
    return Node(parts.get("title", "").strip(), host, int(parts.get("port", 0)))


@dataclass(frozen=True)
class Settings:
    """Only `from_environment` reads variables, so the settings made for a demo's visitor cannot
    pick up the operator's database or PACS."""

    home: Annotated[Path, Option("store", "CXRCAP_HOME", "DIR", "where studies are kept", _path)]
    reader: Annotated[
        str, Option("page", "CXRCAP_READER", "NAME", "who signs while there are no accounts")
    ]
    database: Annotated[
        str, Option("store", "CXRCAP_DATABASE", "URL", "a PostgreSQL database, in place of SQLite")
    ] = field(default="", repr=False)  # the URL can hold a password
    model: Annotated[
        Path | None,
        Option(
            "model", "CXRCAP_MODEL", "DIR", "a model folder, in place of the shipped one", _path
        ),
    ] = None
    # Only torch knows which there are, so `models.device` checks it.
    device: Annotated[
        str,
        Option("device", "CXRCAP_DEVICE", "NAME", "auto, cpu, cuda, cuda:N or mps", _word),
    ] = AUTOMATIC

    host: Annotated[
        str,
        Option(
            "page",
            "GRADIO_SERVER_NAME",
            "ADDRESS",
            "where to listen; any but loopback needs accounts",
            flag="--host",
        ),
    ] = LOOPBACK
    port: Annotated[
        int | None,
        Option(
            "page",
            "GRADIO_SERVER_PORT",
            "PORT",
            "the port",
            limits={"gt": 0, "lt": 2**16},
            advice="a port from 1 to 65535",
            flag="--port",
        ),
    ] = None
    examples: Annotated[
        Path | None,
        Option("page", "CXRCAP_EXAMPLES", "DIR", "films that an empty worklist offers", _path),
    ] = None
    url: Annotated[
        str,
        Option(
            "page",
            "CXRCAP_URL",
            "URL",
            "the address that readers use, as https://HOST",
            _origin,
            advice="https://HOST, with no path",
        ),
    ] = ""
    tls_certificate: Annotated[
        Path | None,
        Option(
            "page", "CXRCAP_TLS_CERTIFICATE", "FILE", "serve HTTPS with this PEM certificate", _path
        ),
    ] = None
    tls_key: Annotated[
        Path | None,
        Option(
            "page",
            "CXRCAP_TLS_KEY",
            "FILE",
            "its key, if that is in another file",
            _path,
            needs=("CXRCAP_TLS_CERTIFICATE",),
        ),
    ] = None
    proxies: Annotated[
        tuple[IPv4Network | IPv6Network, ...],
        Option(
            "page",
            "CXRCAP_PROXY",
            "ADDRESSES",
            "addresses or networks of trusted proxies",
            _items,
            advice="IP addresses or networks",
        ),
    ] = ()
    proxy_header: Annotated[
        str,
        Option(
            "page",
            "CXRCAP_PROXY_HEADER",
            "HEADER",
            "take the reader's name from this header of theirs",
            needs=("CXRCAP_PROXY", "CXRCAP_URL"),
        ),
    ] = ""
    demo: Annotated[
        bool,
        Option(
            "page",
            "CXRCAP_DEMO",
            "on|off",
            "a public demo that keeps nothing; on in a Space",
            _switch,
            advice="one of: on, off",
        ),
    ] = False
    demo_minutes: Annotated[
        float,
        Option(
            "page",
            "CXRCAP_DEMO_MINUTES",
            "MINUTES",
            "how long a visitor's worklist outlasts an upload",
            limits={"gt": 0, "le": 24 * 60},
            advice="a number up to 1440",
        ),
    ] = 60
    space: Annotated[str, Option("", "SPACE_ID")] = ""
    zero_gpu: Annotated[
        bool, Option("", "SPACES_ZERO_GPU", read=lambda text: _word(text) in ("1", "t", "true"))
    ] = False

    title: Annotated[
        str,
        Option(
            "hospital",
            "CXRCAP_AE_TITLE",
            "TITLE",
            "cxrcap's own AE title",
            lambda text: _node(_TITLE, text).title,
            advice="up to 16 ASCII characters",
        ),
    ] = "CXRCAP"
    receiver: Annotated[
        Node | None,
        Option(
            "hospital",
            "CXRCAP_DICOM_LISTEN",
            "[ADDRESS:]PORT",
            "receive films here",
            lambda text: _node(f"(?:{_HOST}:)?{_PORT}", text),
            advice="PORT or ADDRESS:PORT",
        ),
    ] = None
    senders: Annotated[
        tuple[Node, ...],
        Option(
            "hospital",
            "CXRCAP_DICOM_SENDERS",
            "TITLE@HOST,...",
            "who may send them",
            lambda text: [_node(f"{_TITLE}(?:@{_HOST})?", item) for item in _items(text)],
            advice="TITLE@HOST for each sender, with commas between",
        ),
    ] = ()
    watch: Annotated[
        Path | None, Option("hospital", "CXRCAP_WATCH", "DIR", "a folder to import from", _path)
    ] = None
    pacs: Annotated[
        Node | None,
        Option(
            "hospital",
            "CXRCAP_PACS",
            "TITLE@HOST:PORT",
            "where reports go",
            lambda text: _node(f"{_TITLE}@{_HOST}:{_PORT}", text),
        ),
    ] = None
    pacs_gets: Annotated[
        tuple[DicomKind, ...],
        Option(
            "hospital",
            "CXRCAP_PACS_GETS",
            "KINDS",
            f"any of {', '.join(DICOM_KINDS)}",
            lambda text: list(dict.fromkeys(_items(text.lower()))),
            advice=f"some of: {', '.join(DICOM_KINDS)}",
        ),
    ] = ("sr",)
    # Not "all" by default, as an upload may be another hospital's patient.
    auto_send: Annotated[
        Literal["all", "received", "none"],
        Option(
            "hospital",
            "CXRCAP_AUTO_SEND",
            "all|received|none",
            "which reports go when signed",
            _word,
            advice="one of: all, received, none",
        ),
    ] = "received"
    institution: Annotated[
        str,
        Option("hospital", "CXRCAP_INSTITUTION", "NAME", "the institution named in DICOM exports"),
    ] = ""

    @classmethod
    def from_environment(cls, flags: Namespace | None = None) -> "Settings":
        """`flags`, from a parser that `add_flags` has prepared, outrank the environment."""
        given = _read(flags or Namespace())
        _require_together(given)
        home = given.setdefault("home", user_data_path("cxrcap", appauthor=False))
        given["reader"] = given.get("reader") or login_name()
        given["model"] = given.get("model") or promoted_model(home)
        if "space" in given:
            given = {"host": "0.0.0.0", "demo": True, **given}
        if "receiver" in given:
            given["receiver"] = given["receiver"]._replace(title=given.get("title", cls.title))
        return cls(**given)

    @property
    def is_shared(self) -> bool:
        """Whether other computers can reach the page, directly or through a proxy."""
        return bool(not is_loopback(self.host) or self.proxies or self.url or self.demo)

    def required_pacs(self) -> Node:
        if self.pacs is None:
            raise SettingsError("No PACS is set. Set CXRCAP_PACS to TITLE@HOST:PORT.")
        return self.pacs


DECLARED: dict[str, Option] = {
    name: get_args(hint)[1] for name, hint in Settings.__annotations__.items()
}
_BY_VARIABLE = {option.variable: option for option in DECLARED.values()}
# The variables in each group of flags.
OPTIONS = {
    group: [option.variable for option in DECLARED.values() if option.group == group]
    for group in ("store", "model", "device", "page", "hospital")
}


def flag_of(variable: str) -> str:
    usual = "--" + variable.removeprefix("CXRCAP_").lower().replace("_", "-")
    return _BY_VARIABLE[variable].flag or usual


def add_flags(parser: ArgumentParser, *groups: str) -> None:
    for group in groups:
        flags = parser.add_argument_group(f"{group} settings")
        for variable in OPTIONS[group]:
            option = _BY_VARIABLE[variable]
            help_text = f"{option.meaning} [{variable}]"
            flags.add_argument(
                flag_of(variable), dest=variable, metavar=option.form, help=help_text
            )


def promoted_model(home: Path) -> Path | None:
    """The newest folder under `models/`. A rename is all that promotes one or withdraws it."""
    return max((home / "models").glob(PROMOTED_FOLDERS), default=None)


def installed_film() -> Path:
    """The chest film in the pydicom-data package."""
    if not (package := find_spec("data_store")) or not package.origin:
        raise SettingsError("pydicom-data, which has a chest film, is not installed. Name a film.")
    return Path(package.origin).with_name("data") / "RG1_UNCR.dcm"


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


def _read(flags: Namespace) -> dict[str, Any]:
    """The values that a flag or a variable gives, by field. A blank gives none."""
    # Imported here, so that --help does not wait for them.
    from pydantic import BeforeValidator, Field, ValidationError, create_model, model_validator
    from pydantic_settings import BaseSettings

    class Given(
        BaseSettings,
        case_sensitive=True,
        enable_decoding=False,
        validate_default=False,
        hide_input_in_errors=True,
    ):
        @model_validator(mode="before")
        @classmethod
        def _in_use(cls, texts: dict[str, str]) -> dict[str, str]:
            texts = {variable: text for variable, text in texts.items() if text.strip()}
            if DECLARED["receiver"].variable not in texts:
                texts.pop(DECLARED["senders"].variable, None)
            return texts

    fields: dict[str, Any] = {
        option.variable: (
            Annotated[
                Settings.__annotations__[name], Field(**option.limits), BeforeValidator(option.read)
            ],
            None,
        )
        for name, option in DECLARED.items()
    }
    texts = {k: text for k, text in vars(flags).items() if k in fields and text is not None}
    try:
        values = dict(create_model("Given", __base__=Given, **fields)(**texts))
    except ValidationError as error:
        fault = error.errors()[0]
        option = _BY_VARIABLE[str(fault["loc"][0])]
        text = fault.get("ctx", {}).get("error", repr(fault["input"]))
        advice = option.advice or option.form
        raise SettingsError(
            f"{option.variable} ({flag_of(option.variable)}) has {text}. Give {advice}."
        ) from None
    given = {name: values[option.variable] for name, option in DECLARED.items()}
    return {name: value for name, value in given.items() if value not in (None, ())}


def _require_together(given: Mapping[str, object]) -> None:
    variables = [DECLARED[name].variable for name in given]
    for variable in variables:
        if missing := [other for other in _BY_VARIABLE[variable].needs if other not in variables]:
            raise SettingsError(f"{variable} needs {' and '.join(missing)} to be set too.")
    if "receiver" in given and "senders" not in given:
        senders = DECLARED["senders"]
        raise SettingsError(
            "The DICOM receiver takes named senders only. "
            f"Set {senders.variable}: {senders.advice}."
        )
