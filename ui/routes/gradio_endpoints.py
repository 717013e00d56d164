"""The public API again, as endpoints for gradio_client."""

import json
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import gradio as gr
from fastapi.concurrency import run_in_threadpool
from pydantic import ValidationError

from cxrcap import CxrcapError
from cxrcap.service import export, importing, viewing
from cxrcap.store.records import Arrival
from cxrcap.store.serialisation import adapter, as_json
from cxrcap.store.statuses import ImportOutcome

from ..context import RequestContext
from ..failures import log_failure
from . import public

_REMEMBERED_UPLOADS = 100


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        fault = error.errors()[0]
        raise gr.Error(f"{fault['loc'][0]}: {fault['msg']}.", print_exception=False) from None
    except CxrcapError as error:
        raise gr.Error(str(error), print_exception=False) from None
    except Exception as error:  # or Gradio would log its message
        raise gr.Error(log_failure(error), print_exception=False) from None


async def _leave_in_place(path: str) -> str:
    return path


def add_endpoints(page: gr.Blocks, uploads: Path) -> None:
    """Call it inside `with page`. `uploads` is Gradio's cache."""
    # Gradio gives the same file one path, which the first of two calls at once deletes.
    imported: OrderedDict[Path, list[Arrival]] = OrderedDict()

    def import_upload(context: RequestContext, film: Any) -> list[Arrival]:
        path = Path(str(film.get("path")) if isinstance(film, dict) else "").resolve()
        if not path.is_relative_to(uploads.resolve()):
            raise CxrcapError("Upload the film itself: pass gradio_client.handle_file(PATH).")
        if not path.exists() and path in imported:
            return [
                replace(x, outcome=ImportOutcome.DUPLICATE) if x.study else x
                for x in imported[path]
            ]
        try:
            arrivals = importing.upload_path(context, str(path))
        finally:
            if path.is_file():
                path.unlink()
        imported[path] = [
            replace(x, file=x.file.removeprefix(str(path.parent))[1:]) for x in arrivals
        ]
        imported.move_to_end(path)
        if len(imported) > _REMEMBERED_UPLOADS:
            imported.popitem(last=False)
        return imported[path]

    async def draft(request: gr.Request, film: gr.FileData) -> list[dict[str, Any]]:
        """Adds a film or a zip to the worklist, and waits for the drafts."""
        with _explained():
            arrivals = await run_in_threadpool(import_upload, request.state.context, film)
            drafted = await public.with_reports(
                request.state.context, arrivals, public.WAIT_SECONDS
            )
            return list(map(as_json, drafted))

    def list_studies(
        request: gr.Request, show: str = "all", search: str = "", page: int = 0
    ) -> dict[str, Any]:
        """A page of the worklist."""
        with _explained():
            asked = {"show": show, "search": search, "page": page}
            listing = adapter(public.Listing).validate_python(asked)
            return as_json(public.search_studies(request.state.context, listing))

    def report(request: gr.Request, study: str, form: str = "json") -> dict[str, Any] | str:
        """A study's report as json, text or fhir. Files come by HTTP, to stay out of the cache."""
        with _explained():
            if form == "json":
                return as_json(viewing.report(request.state.context, str(study)))
            if form not in ("text", "fhir"):
                raise CxrcapError("Choose json, text or fhir. GET /api/v1 has the other formats.")
            text = export.export_one_file(request.state.context, str(study), form).content.decode()
            return text if form == "text" else dict(json.loads(text))

    gr.api(draft, api_name="draft", concurrency_limit=1)
    gr.api(list_studies, api_name="list", concurrency_limit=4)
    gr.api(report, api_name="report", concurrency_limit=4)
    for block in page.blocks.values():
        # Given a URL for a file, Gradio would fetch it before `draft` could refuse it.
        setattr(block, "async_move_resource_to_block_cache", _leave_in_place)  # noqa: B010
