"""Drafts chest X-ray reports. Research software, not a medical device."""

from typing import TYPE_CHECKING, Any

from .errors import CxrcapError, FilmError, ModelError, RefusedFilmError, UnreadableFilmError

if TYPE_CHECKING:
    from .engine import Engine

__all__ = [
    "CxrcapError",
    "Engine",
    "FilmError",
    "ModelError",
    "RefusedFilmError",
    "UnreadableFilmError",
]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that commands which draft nothing do not wait for torch.
    if name == "Engine":
        from .engine import Engine

        return Engine
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
