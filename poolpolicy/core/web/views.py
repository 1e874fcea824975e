"""Routes that belong to no app."""

import errno
import math
import time
from typing import Any

from django.db import Error, connection
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_GET
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.views import APIView

from poolpolicy.core.web.database import impatiently
from poolpolicy.core.web.health import is_disk_full, report
from poolpolicy.core.web.limits import Handler
from poolpolicy.core.web.models import Heartbeat
from poolpolicy.core.web.outages import outage_behind
from poolpolicy.core.web.steps import step_of

# Anyone may ask, so one write answers for this long.
_HEALTHY_SECONDS = 1
_WRITE_WAIT_SECONDS = 5


def health_middleware(get_response: Handler) -> Handler:
    """Answers /healthz before the host name is checked, since a load balancer asks by address."""
    written_at = -math.inf

    def middleware(request: HttpRequest) -> HttpResponse:
        nonlocal written_at
        if request.path != "/healthz":
            return get_response(request)
        try:
            if connection.vendor == "sqlite" and is_disk_full():
                raise OSError(errno.ENOSPC, "The disk is full")
            if time.monotonic() - written_at > _HEALTHY_SECONDS:
                with impatiently(_WRITE_WAIT_SECONDS):
                    report("web")
                written_at = time.monotonic()
            Heartbeat.objects.exists()
        except (Error, OSError) as error:
            cause = outage_behind(error).removeprefix("Nothing was changed: ")
            return HttpResponse(f"The database cannot be written: {cause}\n", status=503, content_type="text/plain")
        return HttpResponse("ok\n", content_type="text/plain")

    return middleware


@require_GET
def progress(request: HttpRequest) -> HttpResponse:
    """The step that the user's own publish has reached, if it is a large one."""
    return HttpResponse(step_of(f"publish {request.user.pk}", within=5), content_type="text/plain")


class NoSuchRoute(APIView):
    schema = None

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        raise NotFound("No such route. Routes end in a slash, and /api/v1/docs/ lists them.")
