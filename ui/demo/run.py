"""Starts a demo."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from cxrcap import Engine
from cxrcap.service import zero_gpu
from cxrcap.settings import Settings

from ..deployment import Deployment
from ..routes.health import health_route
from .authenticator import DemoAuthenticator


@contextmanager
def run_demo(settings: Settings) -> Iterator[Deployment]:
    """It never opens the operator's own store."""
    if settings.zero_gpu:
        engine = Engine.load(settings.model, device="cpu")
        gpu_engine = zero_gpu.gpu_engines(engine, settings.model, settings.device)
    else:
        engine, gpu_engine = Engine.load(settings.model, settings.device), None
    with (
        tempfile.TemporaryDirectory(prefix="cxrcap-demo-") as folder,
        DemoAuthenticator(
            replace(settings, home=Path(folder)), engine, gpu_engine
        ) as authenticator,
    ):
        checks = {"expiry": lambda: not authenticator.problem}
        on_gpu = authenticator.draft_on_gpu if gpu_engine else None
        yield Deployment(authenticator, [health_route(checks)], Path(folder, "uploads"), on_gpu)
