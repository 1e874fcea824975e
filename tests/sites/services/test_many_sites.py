"""Adopting every site, and describing them."""

from tests.jobs.ads import slot
from tests.stored import add, change, read, store_poll


def test_adopting_all_adds_drafts_and_says_what_it_skipped(api, site):
    store_poll([slot(f"m{number}", site=name) for number, name in enumerate(["A", "B", "C", "odd$name", ""])])
    done = api.post("/api/v1/sites/adopt/").json()
    assert (done["sites"], [text[:9] for text in done["skipped"]]) == (["B", "C"], ["odd$name:"])
    assert [row["name"] for row in read(api, "pending")["results"]] == ["B", "C"]
    assert api.post("/api/v1/sites/adopt/").json()["sites"] == []


def test_a_contact_notes_and_labels_are_no_policy(api, site, client, admin):
    add(api, "sites", name="B")
    route = f"sites/{site['id']}"
    change(api, route, contact="<b>ops</b>", notes="Line\nafter line", labels="Tier 2, EU")
    assert [row["name"] for row in read(api, "pending")["results"]] == ["B"]
    assert api.post(f"/api/v1/{route}/discard/").json()["labels"] == ["Tier 2", "EU"]
    assert [each["name"] for each in read(api, "sites", label="eu")["results"]] == ["A"]
    assert "Line" in api.get("/api/v1/policy/?published=true").text

    client.force_login(admin)
    page = client.get("/sites/", {"label": "EU"})
    assert ([line.name for line in page.context["managed"]], "<b>ops" in page.text) == (["A"], False)
