"""What a route is given for one request."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from cxrcap import Engine
from cxrcap.connections.manager import Connections
from cxrcap.imaging.limits import MAX_ZIP_BYTES
from cxrcap.service.context import Context


@dataclass(frozen=True, kw_only=True)
class RequestContext(Context):
    """The store and the engine as one caller may use them. Only an authenticator makes one."""

    engine: Engine
    connections: Connections
    can_log_out: bool = False
    upload_limit: int = MAX_ZIP_BYTES


async def _context_of(request: Request) -> RequestContext:
    context: RequestContext = request.state.context
    return context


Authenticated = Annotated[RequestContext, Depends(_context_of)]
