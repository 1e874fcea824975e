"""What no request may exceed or hold, checked before any view sees it."""

import json
import re
from collections.abc import Callable, Mapping
from typing import IO, Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse
from rest_framework.exceptions import ValidationError
from rest_framework.parsers import BaseParser

Handler = Callable[[HttpRequest], HttpResponse]

MAX_NESTING = 20
MAX_NUMBER = 2**63 - 1
_WHOLE_BODY = "non_field_errors"
# PostgreSQL stores neither, and half a surrogate pair has no UTF-8 form.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_NOT_TEXT = "This holds a null character or half of a surrogate pair. Remove it."
_TOO_DEEP = f"The JSON is nested more than {MAX_NESTING} levels deep. /api/v1/docs/ shows what this route takes."


def limits_middleware(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        return _refusal_of(request) or get_response(request)

    return middleware


def _refusal_of(request: HttpRequest) -> HttpResponse | None:
    length, limit = request.headers.get("Content-Length", ""), settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    if length.isdecimal() and int(length) > limit:
        message = f"The request has {int(length):,} bytes, and the limit is {limit:,}. Send less at a time."
        return _refusal(request, 413, message)
    if not length and "Transfer-Encoding" in request.headers:
        # Django reads such a body as empty, so a PATCH would succeed and change nothing.
        return _refusal(request, 411, "Send the body with a Content-Length, not in chunks.")
    for fields in (request.GET,) if _is_api(request) else (request.GET, request.POST):
        for name, values in fields.lists():
            if _UNSTORABLE.search("".join([name, *map(str, values)])):
                return _refusal(request, 400, _NOT_TEXT, _printable(name))
    return None


def _is_api(request: HttpRequest) -> bool:
    return request.path.startswith("/api/")


def _refusal(request: HttpRequest, status: int, message: str, field: str = "") -> HttpResponse:
    if _is_api(request):
        return JsonResponse({field: [message]} if field else {"detail": message}, status=status)
    text = f"{field}: {message}" if field else message
    return HttpResponse(f"{text}\n", status=status, content_type="text/plain; charset=utf-8")


def _printable(name: str) -> str:
    return _UNSTORABLE.sub("\ufffd", name[:100])


class JSONObjectParser(BaseParser):
    """Passes on only a JSON object that both databases can store."""

    media_type = "application/json"

    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> Mapping[str, Any]:
        try:
            body = json.loads(stream.read())
        except RecursionError:
            raise ValidationError({_WHOLE_BODY: [_TOO_DEEP]}) from None
        except ValueError as error:
            raise ValidationError({_WHOLE_BODY: [f"The body is not valid JSON. {error}"]}) from None
        if not isinstance(body, dict):
            raise ValidationError({_WHOLE_BODY: ['Send a JSON object, such as {"name": "value"}.']})
        for name, value in body.items():
            if fault := _fault_in([name, value]):
                raise ValidationError({_printable(name): [fault]})
        return body


def _fault_in(values: list[Any]) -> str | None:
    for _ in range(MAX_NESTING):
        deeper: list[Any] = []
        for value in values:
            if isinstance(value, str) and _UNSTORABLE.search(value):
                return _NOT_TEXT
            if isinstance(value, int | float) and not abs(value) <= MAX_NUMBER:
                return f"Use a number no further from 0 than {MAX_NUMBER:,}."
            if isinstance(value, list | dict):
                deeper += value
            if isinstance(value, dict):
                deeper += value.values()
        if not (values := deeper):
            return None
    return _TOO_DEEP
