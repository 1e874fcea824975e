"""Sending the queued messages, signed as the Standard Webhooks specification says."""

import threading
from datetime import timedelta

import requests
import standardwebhooks
from django.db import connection, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from poolpolicy.core.accounts.models import User
from poolpolicy.core.audit.log import record
from poolpolicy.core.findings.events import enqueue
from poolpolicy.core.findings.models import Message, Webhook
from poolpolicy.core.publishing.progress import is_held_back
from poolpolicy.core.web.errors import ConflictError
from poolpolicy.core.web.leases import lease

TIMEOUT_SECONDS = 10
# After the last of these waits, which make about a day in all, a message is given up.
RETRY_SECONDS = (5, 30, 120, 600, 1800, 3600, 7200, 18000, 54000)
MESSAGES_KEPT = 1000


def due_messages() -> QuerySet[Message]:
    # A time that is further off than any wait was set before the clock stepped back.
    now = timezone.now()
    return Message.objects.filter(Q(due__lte=now) | Q(due__gt=now + timedelta(seconds=2 * max(RETRY_SECONDS))))


def start_sending() -> None:
    """Each webhook gets a thread, which nothing waits for, so that a dead receiver holds up no worker."""

    def send_and_close(webhook: Webhook) -> None:
        try:
            send_due(webhook)
        finally:
            connection.close()

    for webhook in Webhook.objects.filter(pk__in=due_messages().values("webhook")):
        threading.Thread(target=send_and_close, args=[webhook], daemon=True).start()


def send_due(webhook: Webhook) -> None:
    """Sends the oldest first, and stops at the first that fails."""
    with lease(f"webhook {webhook.pk}") as held:
        newest_due = due_messages().filter(webhook=webhook).values("pk")[:1]
        # A receiver that has come back must not hear "resolved" first. An early try does not count as an attempt.
        for early in webhook.messages.filter(due__gt=timezone.now(), pk__lt=newest_due).reverse() if held else ():
            if _post(early):
                break
            Message.objects.filter(pk=early.pk).update(due=None, error="", delivered_at=timezone.now())
        while held and (message := due_messages().filter(webhook=webhook).select_related("webhook").last()):
            error, now = _post(message), timezone.now()
            wait = RETRY_SECONDS[message.attempts :][:1] if error else ()
            due = now + timedelta(seconds=wait[0]) if wait else None
            outcome = {"attempts": message.attempts + 1, "error": error, "delivered_at": None if error else now}
            Message.objects.filter(pk=message.pk).update(due=due, **outcome)
            if error:
                break
        for first_old in webhook.messages.values_list("pk", flat=True)[MESSAGES_KEPT : MESSAGES_KEPT + 1]:
            webhook.messages.filter(pk__lte=first_old).delete()


def send_test(*, actor: User, webhook: Webhook) -> None:
    webhook.authorize(actor)
    if is_held_back():
        raise ConflictError("A demo or read-only server sends nothing.")
    with transaction.atomic():
        enqueue([webhook], "test", f"This is a test from PoolPolicy, sent by {actor.username}.", {})
        record(actor=actor, action="test", kind=webhook.noun, name=str(webhook), link=webhook.get_absolute_url())


def _post(message: Message) -> str:
    """Returns why it did not arrive, or "". The library's own words would quote the address."""
    now, message_id = timezone.now(), f"msg_{message.token.hex}"
    headers = {
        "Content-Type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": standardwebhooks.Webhook(message.webhook.secret).sign(message_id, now, message.body),
    }
    try:
        # The reply's body is never read, and a redirect could lead to a host that no admin chose.
        with requests.post(
            message.webhook.url,
            message.body,
            headers=headers,
            timeout=TIMEOUT_SECONDS,
            allow_redirects=False,
            stream=True,
        ) as reply:
            advice = " Redirects are not followed. Give the address that it leads to." * reply.is_redirect
            return (
                "" if 200 <= reply.status_code < 300 else f"It answered with HTTP status {reply.status_code}.{advice}"
            )
    except requests.exceptions.SSLError:
        return "Its certificate could not be verified."
    except (requests.RequestException, ValueError):
        return f"It could not be reached, or did not answer within {TIMEOUT_SECONDS} s."
