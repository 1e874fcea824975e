"""Publishing from a page, and telling the user how it went."""

from collections.abc import Callable

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from poolpolicy.core.publishing.forms import PublishForm
from poolpolicy.core.publishing.header import POOL
from poolpolicy.core.publishing.models import Revision
from poolpolicy.core.units import count
from poolpolicy.core.web.errors import NoChangeError
from poolpolicy.core.web.refusals import errors_as_messages, errors_on


def published(request: HttpRequest, form: PublishForm, publish: Callable[..., tuple[str, list[Revision]]]) -> bool:
    """`publish` takes the form's fields, and returns what to tell the user. A refusal goes on the form."""
    with errors_on(form):
        try:
            _announce(request, *publish(only_changes=True, **form.cleaned_data))
        except NoChangeError as error:
            messages.info(request, str(error))
        return True
    return False


def publish_or_ask(request: HttpRequest, publish: Callable[..., Revision], done: str, back: str) -> HttpResponse:
    """For a button that publishes at once. It asks first if that would bring an obstacle."""
    with errors_as_messages(request):
        try:
            _announce(request, done, [publish(accept_obstacles="accept_obstacles" in request.POST)])
        except ValidationError as error:
            if not (obstacles := getattr(error, "message_dict", {}).get("accept_obstacles")):
                raise
            typed = [(name, value) for name, value in request.POST.items() if name != "csrfmiddlewaretoken"]
            context = {"obstacles": obstacles[:-1], "typed": typed, "back": back}
            return render(request, "sites/accept_obstacles.html", context)
    return redirect(back)


def changed_by(made: list[Revision]) -> str:
    has_pool = any(revision.channel_id == POOL for revision in made)
    return count(len(made) - has_pool, "site") + " and the pool" * has_pool


def _announce(request: HttpRequest, done: str, revisions: list[Revision]) -> None:
    messages.success(request, done)
    for warning in [sentence for revision in revisions for sentence in revision.facts.get("warnings", ())][:3]:
        messages.warning(request, warning)
