"""What pulling nodes ask for. These routes know no session and no API token."""

import hashlib
import re
from importlib import resources

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe

from poolpolicy.core.accounts.bearer import note_use
from poolpolicy.core.publishing import numbers, pull_tokens, revisions
from poolpolicy.core.publishing.addresses import is_loopback
from poolpolicy.core.publishing.progress import is_held_back

_USE_HTTPS = "Anyone could alter a reply over plain HTTP. Use an https:// address; the server needs POOLPOLICY_URL.\n"


@login_not_required
@csrf_exempt
@never_cache
@require_safe
def pull(request: HttpRequest, channel: str, file: str) -> HttpResponse:
    if is_exposed(request):
        return _text(_USE_HTTPS, 403)
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    token = pull_tokens.find(secret.strip()) if scheme.lower() == "bearer" else None
    if token is None:
        refusal = _text("The pull token is missing, unknown or revoked. An admin can create another.\n", 401)
        refusal["WWW-Authenticate"] = "Bearer"
        return refusal
    if (token.channel_id, token.file) != (channel, file):
        return _text("This token is for another file. Use the address that was shown with it.\n", 403)
    note_use(token)
    if re.fullmatch("[0-9]{1,10}", held := request.headers.get("PoolPolicy-Revision", "")):
        numbers.note_seen({channel: {int(held)}})
    if is_held_back():
        return _text("This server is read-only, and delivers nothing.\n", 503)
    if token.channel.awaits_comparison:
        return _text("This server was restored from a backup, and delivers nothing until an admin resumes it.\n", 503)
    revision = revisions.cleared(token.channel)
    if revision is None or file not in revision.files:
        return _text("This file has not been published yet.\n", 404)
    return _text(seal(revision.files[file]))


@login_not_required
@require_safe
def script(request: HttpRequest) -> HttpResponse:
    if is_exposed(request):
        return _text(_USE_HTTPS, 403)
    return _text(resources.files("poolpolicy.core.publishing").joinpath("poolpolicy-pull.sh").read_text())


def is_exposed(request: HttpRequest) -> bool:
    """Whether the request came from another machine over plain HTTP."""
    return not request.is_secure() and not is_loopback(request.META.get("REMOTE_ADDR") or "localhost")


def seal(text: str) -> str:
    """Adds a last line by which a node knows a whole file, whatever a proxy did to the reply."""
    body = text.removesuffix("\n") + "\n"
    return f"{body}# sha256 {hashlib.sha256(body.encode()).hexdigest()}\n"


def _text(text: str, status: int = 200) -> HttpResponse:
    return HttpResponse(text, status=status, content_type="text/plain; charset=utf-8")
