"""A button that publishes at once, and asks first if that would bring an obstacle."""

from collections.abc import Callable

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from poolpolicy.core.publishing.models import Revision
from poolpolicy.core.web.refusals import errors_as_messages


def publish_or_ask(request: HttpRequest, publish: Callable[..., Revision], done: str, back: str) -> HttpResponse:
    with errors_as_messages(request):
        try:
            announce(request, done, [publish(accept_obstacles="accept_obstacles" in request.POST)])
        except ValidationError as error:
            if not (obstacles := getattr(error, "message_dict", {}).get("accept_obstacles")):
                raise
            typed = [(name, value) for name, value in request.POST.items() if name != "csrfmiddlewaretoken"]
            context = {"obstacles": obstacles[:-1], "typed": typed, "back": back}
            return render(request, "sites/accept_obstacles.html", context)
    return redirect(back)


def announce(request: HttpRequest, done: str, revisions: list[Revision]) -> None:
    messages.success(request, done)
    for warning in [sentence for revision in revisions for sentence in revision.facts.get("warnings", ())][:3]:
        messages.warning(request, warning)
