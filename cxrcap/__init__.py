"""Drafts chest X-ray reports. Research software, not a medical device."""

import os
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

# ONNX Runtime reads this as it is imported, and otherwise writes a device id and queues telemetry.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Guides to package caches set this to decades, which overflows in the Hub client's sockets.
if int(os.environ.get("HF_HUB_ETAG_TIMEOUT") or 0) > (_DAY := 86400):
    os.environ["HF_HUB_ETAG_TIMEOUT"] = str(_DAY)


def __getattr__(name: str) -> Any:
    # Imported on first use, so that commands which draft nothing do not wait for torch.
    if name == "Engine":
        from .engine import Engine

        return Engine
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
