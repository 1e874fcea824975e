"""The answer to a request that the database or the disk has failed, in the caller's form."""

import logging
import sys

from django.db import InterfaceError, InternalError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.middleware.csrf import get_token
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin

from poolpolicy.core.web.errors import BusyError
from poolpolicy.core.web.health import FULL_DISK_ERRORS, is_disk_full

RETRY_SECONDS = 10
_BUSY = f"Nothing was changed: another change has kept the database busy. Try again in {RETRY_SECONDS} s."
_FULL = "Nothing was changed: the disk is full. Try again once space has been freed."
_DOWN = "The database does not answer, or cannot be written. Once it is back, check whether your change was made."
# PostgreSQL's codes are for a lock's timeout, a statement's timeout, a deadlock and a full disk.
_BUSY_CODES, _FULL_CODES = ("SQLITE_BUSY", "55P03", "57014", "40P01"), ("SQLITE_FULL", "53100")

logger = logging.getLogger(__name__)


def outage_behind(error: BaseException | None) -> str:
    """Returns what to tell the user, or "" if the error is a fault of ours."""
    code = getattr(cause := error and error.__cause__, "sqlstate", None) or getattr(cause, "sqlite_errorname", "")
    if isinstance(error, BusyError) or code.startswith(_BUSY_CODES):
        return _BUSY
    if code.startswith(_FULL_CODES) or (isinstance(error, OSError) and error.errno in FULL_DISK_ERRORS):
        return _FULL
    # SQLite gives the same class of error for a query that is wrong.
    if isinstance(error, OperationalError | InterfaceError | InternalError) and code != "SQLITE_ERROR":
        return _FULL if is_disk_full() else _DOWN
    return ""


class OutageMiddleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if message := outage_behind(error):
            logger.warning("%s %s: %s", request.method, request.path, error)
        return failure(request, message, 503) if message else None


def server_error(request: HttpRequest) -> HttpResponse:
    """For handler500, which also gets what a middleware raises, as in reading a session."""
    if message := outage_behind(sys.exception()):
        return failure(request, message, 503)
    return failure(request, "The server has failed. Its log has the cause.", 500)


def failure(request: HttpRequest, message: str, status: int) -> HttpResponse:
    """The page keeps what was typed. It is rendered without the request, since that would ask the database."""
    headers = {"Retry-After": str(RETRY_SECONDS)} if status == 503 else {}
    if request.path.startswith("/api/") or request.path == "/metrics" or "HX-Request" in request.headers:
        return JsonResponse({"detail": message}, status=status, headers=headers)
    fields = request.POST if request.method == "POST" else request.GET
    typed = [(name, value) for name, values in fields.lists() for value in values]
    context = {
        "message": message,
        "method": request.method,
        "csrf_token": get_token(request),
        "typed": [(name, value) for name, value in typed if "password" not in name and "csrf" not in name],
    }
    return HttpResponse(render_to_string("failure.html", context), status=status, headers=headers)
