"""An id for each request, which ties together the changes that it made."""

import uuid
from collections.abc import Callable
from contextvars import ContextVar

from django.http import HttpRequest, HttpResponse

Handler = Callable[[HttpRequest], HttpResponse]

current_request_id: ContextVar[str] = ContextVar("request_id", default="")


def request_id_middleware(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        request_id = uuid.uuid4().hex
        previous = current_request_id.set(request_id)
        try:
            response = get_response(request)
        finally:
            current_request_id.reset(previous)
        response["X-Request-ID"] = request_id
        return response

    return middleware
