"""A film or a zip in the body of a request."""

import tempfile
from io import BytesIO
from typing import Annotated
from urllib.parse import unquote

from fastapi import Depends, Header, Request
from fastapi.concurrency import run_in_threadpool

from cxrcap import errors
from cxrcap.imaging.limits import check_file_size
from cxrcap.service.importing import upload
from cxrcap.store.records import Arrival

from ..context import Authenticated

IN_MEMORY_BYTES = 64 * 2**20


async def _upload(
    context: Authenticated,
    request: Request,
    x_file_name: Annotated[str, Header(max_length=4096)] = "film",
    content_length: Annotated[int, Header(include_in_schema=False)] = 0,
    x_on_disc: Annotated[bool, Header(include_in_schema=False)] = False,
) -> list[Arrival]:
    """The body is the file. It bypasses Gradio's cache, which keeps what it is given."""
    check_file_size(content_length, context.upload_limit)
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise errors.CxrcapError("Send the file itself as the body, not a form.")
    # Not a SpooledTemporaryFile, which zipfile cannot read on Python 3.10.
    is_small = (content_length or context.upload_limit) <= IN_MEMORY_BYTES
    with (
        context.store.explaining_failures(),
        BytesIO() if is_small else tempfile.TemporaryFile(dir=context.store.home) as stream,
    ):
        async for chunk in request.stream():
            check_file_size(stream.tell() + len(chunk), context.upload_limit)
            stream.write(chunk)
        return await run_in_threadpool(upload, context, unquote(x_file_name), stream, x_on_disc)


Uploaded = Annotated[list[Arrival], Depends(_upload)]
