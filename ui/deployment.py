"""What a site and a demo each give the server."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from starlette.routing import Route

from .access.guard import Authenticator


class Deployment(NamedTuple):
    authenticator: Authenticator
    routes: list[Route]
    uploads: Path  # Gradio's cache; its own is open to every user of the computer
    on_gpu: Callable[[str], None] | None = None  # drafts a visitor's films, in a Gradio event
