"""Queuing an event for the webhooks that want it."""

import html
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from django.conf import settings
from django.core.serializers.json import DjangoJSONEncoder
from django.utils import timezone

from poolpolicy.core.findings.models import Message, Webhook
from poolpolicy.core.publishing.models import ReadOnlyServer
from poolpolicy.core.publishing.progress import is_held_back
from poolpolicy.core.web.background import start_on_commit
from poolpolicy.core.web.inert_text import inert

MAX_TEXT = 3000
_ZERO_WIDTH = "\u200b"


def announce(event: str, text: str, data: Mapping[str, Any], path: str = "") -> None:
    """Call it in the transaction that makes the change. A demo or read-only server tells nobody."""
    if not is_held_back() and not ReadOnlyServer.applies():
        enqueue([each for each in Webhook.objects.all() if event in each.events], event, text, data, path)


def enqueue(webhooks: Sequence[Webhook], event: str, text: str, data: Mapping[str, Any], path: str = "") -> None:
    text = text if len(text) <= MAX_TEXT else f"{text[: MAX_TEXT - 1]}…"
    shown = as_chat_text(text) + (f" {settings.PUBLIC_URL}{path}" if settings.PUBLIC_URL and path else "")
    body = json.dumps({"type": event, "timestamp": timezone.now(), "text": shown, "data": data}, cls=DjangoJSONEncoder)
    if Message.objects.bulk_create(Message(webhook=each, type=event, text=text, body=body) for each in webhooks):
        start_on_commit("send_webhooks")


def as_chat_text(text: str) -> str:
    """Returns one line in which Slack and Mattermost find no mention, and no link under other words."""
    line = html.escape(inert(" ".join(text.split())), quote=False).replace("](", f"]{_ZERO_WIDTH}(")
    return re.sub(r"(?i)(?<![a-z0-9])@|@(?=(?:channel|here|all|everyone)\b)", f"@{_ZERO_WIDTH}", line)
