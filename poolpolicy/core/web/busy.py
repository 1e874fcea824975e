"""The answer to a request that could not get the database's write lock."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin

RETRY_SECONDS = 10
_MESSAGE = f"Nothing was changed: another change has kept the database busy. Try again in {RETRY_SECONDS} s."
_POSTGRESQL_LOCK_TIMEOUT = "55P03"


class BusyMiddleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        code = getattr(error.__cause__, "sqlstate", None) or getattr(error.__cause__, "sqlite_errorname", "")
        if not code.startswith((_POSTGRESQL_LOCK_TIMEOUT, "SQLITE_BUSY")):
            return None
        if request.path.startswith("/api/"):
            response: HttpResponse = JsonResponse({"detail": _MESSAGE}, status=503)
        else:
            typed = [(name, value) for name, values in request.POST.lists() for value in values]
            kept = [(name, value) for name, value in typed if "password" not in name and "csrf" not in name]
            response = render(request, "503.html", {"message": _MESSAGE, "typed": kept}, status=503)
        response["Retry-After"] = RETRY_SECONDS
        return response
