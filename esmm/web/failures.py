"""An error as the client is told it. What names the cluster or this machine's files goes only to the log."""

import logging

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse

from esmm.errors import ClusterError, Error, InputError, NotFoundError, UsageError
from esmm.search.fields import UnknownField
from esmm.store.generations import Outdated
from esmm.web.policy import Rejection

log = logging.getLogger(__name__)

KINDS = (Error, HTTPException, RequestValidationError, ClientDisconnect, Exception)


def as_rejection(error: Exception, *, restricted: bool = False) -> Rejection:
    """A `restricted` caller sees only some documents."""
    match error:
        case UnknownField() if restricted:  # Its list of fields is every document's.
            return Rejection(400, error.problem)
        case Rejection():
            return error
        case HTTPException():
            return Rejection(error.status_code, str(error.detail))
        case RequestValidationError():
            first = error.errors()[0]
            return Rejection(400, f"{first['loc'][-1]}: {first['msg']}")
        case ClientDisconnect():
            return Rejection(400, "the request was cut short")
        case Outdated():
            return Rejection(409, error.public)
        case UsageError():
            return Rejection(400, error.public)
        case NotFoundError():
            return Rejection(404, error.public)
        case InputError():
            return Rejection(422, error.public)
    log.error("%s", error)
    if isinstance(error, ClusterError):
        return Rejection(503, "Elasticsearch cannot answer at the moment; the server's log says why")
    return Rejection(500, "the server failed; its log says why")


def as_response(error: Exception, *, restricted: bool = False) -> JSONResponse:
    rejection = as_rejection(error, restricted=restricted)
    headers = {"www-authenticate": "Bearer"} if rejection.status == 401 else None
    return JSONResponse(
        {"error": str(rejection).encode(errors="replace").decode()}, rejection.status, headers
    )
