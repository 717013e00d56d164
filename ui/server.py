"""Puts the page, its routes and the API together, and serves them."""

import argparse
import logging
import os
import re
import ssl
import sys
from collections.abc import Callable
from pathlib import Path

import gradio as gr
from starlette.middleware import Middleware
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from cxrcap.errors import CxrcapError, SettingsError
from cxrcap.imaging.limits import MAX_FILE_BYTES
from cxrcap.settings import OPTIONS, Settings, add_flags, is_loopback
from cxrcap.support.background import stop_tidily_on_signals

from .access.guard import Guard
from .deployment import Deployment
from .failures import log_failure
from .routes import page as page_routes
from .routes import public
from .routes.app import build_app
from .routes.gradio_endpoints import add_endpoints
from .site import run_site

STATIC = Path(__file__).parent / "static"
_START = """import("/page/static/main.js").catch(({ message }) =>
  Object.assign(document.querySelector("#toast"), { textContent: message, hidden: false }));"""
_START_ZERO_GPU = 'import("/page/static/zero_gpu.js").then((one) => one.draftInEvents(trigger));'
_QUEUED_EVENTS = 50

_log = logging.getLogger(__name__)


def build_page(settings: Settings, deployment: Deployment) -> gr.Blocks:
    with gr.Blocks(title="cxrcap", analytics_enabled=False, delete_cache=(600, 600)) as page:
        component = gr.HTML(
            (STATIC / "page.html").read_text(encoding="utf-8"),
            js_on_load=_START + (_START_ZERO_GPU if deployment.on_gpu else ""),
            elem_classes=["demo"] if settings.demo else [],
            apply_default_css=False,
        )
        if not settings.demo:  # these take files through Gradio's cache, identifiers and all
            add_endpoints(page, deployment.uploads)
        if deployment.on_gpu:
            _draft_in_events(page, component, deployment.on_gpu)
    return page


def _draft_in_events(page: gr.Blocks, component: gr.HTML, draft: Callable[[str], None]) -> None:
    def on_upload(event: gr.EventData) -> None:
        try:
            draft(str(event.visitor))
        except Exception as error:  # or Gradio would log its message
            log_failure(error)

    component.submit(
        on_upload,
        api_visibility="undocumented",
        show_progress="hidden",
        trigger_mode="always_last",
        concurrency_limit=4,
    )
    page.queue(max_size=_QUEUED_EVENTS)  # on ZeroGPU it would hold one


def _launch(settings: Settings, deployment: Deployment) -> None:
    os.environ["GRADIO_TEMP_DIR"] = str(deployment.uploads)
    os.environ["FORWARDED_ALLOW_IPS"] = ""  # or uvicorn would hide who really connected
    # Where Gradio sees a Space, it opens a port for hot reloads and loads fonts from Google.
    os.environ.pop("SYSTEM", None)
    routes = [
        *deployment.routes,
        Mount("/page/static", StaticFiles(directory=STATIC)),
        Mount("/page", build_app(page_routes.routes, openapi_url=None)),
        Mount("/api/v1", build_app(public.routes, title="cxrcap", version="1")),
    ]
    guard = Middleware(Guard, settings, deployment.authenticator)
    host = settings.host.strip("[]")
    # Every option that a GRADIO_ variable could turn into a way round the guard is given here.
    page = build_page(settings, deployment)
    page.launch(
        server_name=f"[{host}]" if ":" in host else host,
        server_port=settings.port,
        root_path="",
        ssl_certfile=str(settings.tls_certificate or "") or None,
        ssl_keyfile=str(settings.tls_key or "") or None,
        ssl_verify=False,  # of Gradio's one request to itself
        share=False,
        mcp_server=False,
        ssr_mode=False,
        num_workers=0,
        pwa=False,
        enable_monitoring=False,
        run_history=False,
        footer_links=[],
        max_file_size=MAX_FILE_BYTES,
        theme=gr.themes.Base(font=["system-ui"], font_mono=["monospace"]),
        head='<link rel="stylesheet" href="/page/static/page.css">',
        favicon_path=STATIC / "icon.svg",
        app_kwargs={"routes": routes, "middleware": [guard]},
        quiet=True,  # it would advise a share link
        prevent_thread_lock=True,
    )
    print(f"* Running on {settings.url or address_to_open(str(page.local_url))}", flush=True)
    stop_tidily_on_signals()
    page.block_thread()


def address_to_open(listening: str) -> str:
    """A certificate is for a name, so a browser would not trust it at the bare address."""
    return re.sub(r"^https://(127\.0\.0\.1|\[::1\]):", "https://localhost:", listening)


def _check_encryption(settings: Settings) -> None:
    if settings.tls_certificate:
        try:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(settings.tls_certificate, settings.tls_key, password="")
        except OSError as error:
            raise SettingsError(
                f"CXRCAP_TLS_CERTIFICATE and CXRCAP_TLS_KEY cannot be used: {error.strerror}."
            ) from None
    elif not (settings.demo or is_loopback(settings.host) or settings.url.startswith("https:")):
        _log.warning(
            "The page is not encrypted. Set CXRCAP_TLS_CERTIFICATE, or use an HTTPS proxy."
        )


def serve(settings: Settings) -> None:
    if settings.demo:
        from .demo.run import run_demo  # no other start waits for its rate limiter to load

        starting = run_demo(settings)
    else:
        starting = run_site(settings)
    with starting as deployment:
        _check_encryption(settings)
        try:
            _launch(settings, deployment)
        except OSError as error:
            if "empty port" not in str(error):  # all that Gradio says, whatever the cause
                raise
            raise SettingsError(
                f"The page cannot listen on {settings.host}, port {settings.port or '7860 or up'}. "
                "Is it running already? Check --host and --port."
            ) from None


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="cxrcap-app",
        description="Serve the reading room. Research software, not a medical device.",
    )
    add_flags(parser, *OPTIONS)
    try:
        serve(Settings.from_environment(parser.parse_args()))
    except (CxrcapError, OSError) as error:
        sys.exit(f"cxrcap: {error}")
