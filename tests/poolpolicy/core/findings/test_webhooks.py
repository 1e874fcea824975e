"""Webhooks, against receivers on loopback."""

import re

import pytest
from django.utils import timezone

from poolpolicy.core.findings.models import Message, Webhook
from poolpolicy.core.findings.sending import send_due
from sites.services.publishing.announcements import announce_windows
from tests.bench.receiver import Receiver
from tests.jobs.ads import jobs, slot
from tests.sites.services.everyday.people import person, post, published_site
from tests.stored import add, change, check_poll, later, publish, read


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


def send():
    for webhook in Webhook.objects.all():
        send_due(webhook)


def test_publishes_and_windows_arrive_signed_and_once(api, receiver):
    hook, site = add(api, "webhooks", url=receiver.url), published_site(api, "A")
    window = add(api, "windows", site=site["id"], tier="open", starts=later(-1), ends=later(1), reason="Campaign")
    announce_windows(), announce_windows()
    api.delete(f"/api/v1/windows/{window['id']}/")
    send(), send()

    events = receiver.verified(hook["secret"])
    assert [each["type"].partition(".")[2] for each in events] == [
        "published",
        "published",
        "started",
        "ended",
        "published",
    ]
    assert events[0]["text"] == "admin published A (revision 1): test" and events[0]["data"]["site"] == "A"
    assert "secret" not in read(api, f"webhooks/{hook['id']}") and "s3cret" not in str(read(api, "audit"))


def test_users_text_pings_nobody_and_many_findings_are_one_alert(api, receiver):
    add(api, "webhooks", url=receiver.url, events=["finding.opened"])
    publish(api, add(api, "sites", name="B"))
    hold = {"JobStatus": 5, "HoldReason": '"<!channel> @here <@U1> [a](https://b) x@all"'}
    check_poll(
        [slot("n")], [job for code in range(2, 9) for job in jobs(10, cluster=code, HoldReasonCode=code, **hold)]
    )
    send()
    [text] = receiver.texts()
    assert "And 4 more" in text and not re.search(r"<|@(here|all|U1)|\]\(", text)


@pytest.mark.parametrize("status", [500, 302])
def test_a_failure_is_retried_later_under_the_same_id_and_a_redirect_is_not_followed(api, receiver, status):
    route = f"webhooks/{add(api, 'webhooks', url=receiver.url)['id']}"
    receiver.status = status
    assert post(api, f"{route}/test").status_code == 202
    send(), send()
    [logged] = read(api, f"{route}/deliveries")["results"]
    assert (logged["state"], len(receiver.received)) == ("waiting", 1) and str(status) in logged["error"]

    receiver.status = 204
    Message.objects.update(due=timezone.now())
    send()
    assert read(api, f"{route}/deliveries")["results"][0]["state"] == "delivered"
    assert len({headers["webhook-id"] for _, headers in receiver.received}) == 1


def test_only_admins_see_or_set_them_and_only_sound_ones(api, receiver):
    route = f"webhooks/{add(api, 'webhooks', url=receiver.url)['id']}"
    other = person("other")
    assert [other.get("/api/v1/webhooks/").status_code, post(other, "webhooks", url=receiver.url).status_code] == [
        403,
        403,
    ]
    for bad in (
        {"url": "http://chat.example.org/x"},
        {"url": "file:///etc/passwd"},
        {"url": "https://["},
        {"events": ["x"]},
    ):
        assert api.patch(f"/api/v1/{route}/", bad).status_code == 400
    assert change(api, route, events=[])["events"] == []


def test_a_read_only_server_tells_nobody(api, receiver, settings):
    add(api, "webhooks", url=receiver.url)
    settings.READ_ONLY = True
    published_site(api, "A")
    assert not Message.objects.exists()


def test_a_receiver_that_comes_back_gets_the_messages_in_their_order(api, receiver):
    add(api, "webhooks", url=receiver.url)
    published_site(api, "A")
    Message.objects.update(due=later(1), attempts=5)
    published_site(api, "B")
    send()
    assert [text.split()[2] for text in receiver.texts()] == ["A", "B"]
