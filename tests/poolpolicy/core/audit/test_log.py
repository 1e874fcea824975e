"""The audit log: what it keeps, and how it reads."""

import pytest
from django.utils.html import strip_tags

from poolpolicy.core.audit.log import record
from poolpolicy.core.audit.models import AppendOnly, Entry


def change(actor, name="Titan", **fields):
    fields = {"action": "update", "before": {"tier": "open"}, "after": {"tier": "restricted"}} | fields
    return record(actor=actor, kind="site", name=name, **fields)


def text_of(response):
    return " ".join(strip_tags(response.text).split())


def test_only_fields_that_differ_are_kept(admin):
    entry = change(admin, before={"users": None, "hosts": ("a",)}, after={"users": [], "hosts": ["a"]})

    assert entry.changes == {"users": [None, []]}


def test_an_update_that_changes_nothing_is_not_logged(admin):
    assert change(admin, after={"tier": "open"}) is None
    assert not Entry.objects.exists()


@pytest.mark.parametrize(
    "tamper",
    [Entry.save, Entry.delete, lambda _: Entry.objects.update(actor="x"), lambda _: Entry.objects.all().delete()],
)
def test_an_entry_cannot_be_changed_or_deleted(admin, tamper):
    with pytest.raises(AppendOnly):
        tamper(change(admin))


def test_the_route_lists_newest_first_and_outlives_the_actor(api, coordinator):
    change(coordinator, "Older")
    change(coordinator, reason="Production only")
    coordinator.delete()

    newest, older = api.get("/api/v1/audit/").json()["results"]

    assert (newest["actor"], newest["action"], newest["object"]) == ("coordinator", "update", "site Titan")
    assert (newest["changes"], newest["reason"]) == ({"tier": ["open", "restricted"]}, "Production only")
    assert older["object"] == "site Older"


@pytest.mark.parametrize(
    "query", [{"object": "site Titan"}, {"actor": "admin"}, {"search": "RESTRICT"}, {"action": "update"}]
)
def test_page_and_route_filter_alike(api, client, admin, viewer, query):
    change(admin)
    change(viewer, "Titan2", action="create", after={"tier": "open"})
    client.force_login(viewer)

    assert [entry["object"] for entry in api.get("/api/v1/audit/", query).json()["results"]] == ["site Titan"]
    page = text_of(client.get("/audit/", query))
    assert "tier: open → restricted" in page
    assert "Titan2" not in page


def test_a_bad_filter_is_named(api, client, viewer):
    client.force_login(viewer)

    assert list(api.get("/api/v1/audit/?acter=x").json()) == ["acter"]
    assert "Since (UTC): Enter a valid" in text_of(client.get("/audit/?since=0001-01-01T00:00%2B14:00"))
    assert "object: This holds a null character" in client.get("/audit/?object=%00").text


def test_the_page_picks_out_what_changed_in_a_long_list(client, viewer):
    names = [f"user{number}" for number in range(50)]
    change(viewer, before={"members": names}, after={"members": [*names[1:], "new"]})
    client.force_login(viewer)

    assert "members: added new; removed user0" in text_of(client.get("/audit/"))


def test_markup_stays_text(client, viewer):
    change(viewer, "<i>a", after={"tier": "<i>b"}, reason="<i>c")
    client.force_login(viewer)

    page = client.get("/audit/").text

    assert "<i>" not in page
    assert "&lt;i&gt;c" in page


def test_a_responses_id_finds_the_changes_that_it_made(api, client, admin):
    change(admin)
    client.force_login(admin)
    response = client.post("/account/", {"name": "script"})

    found = api.get("/api/v1/audit/", {"request_id": response["X-Request-ID"]}).json()["results"]

    assert [entry["object"] for entry in found] == ["token admin/script"]
