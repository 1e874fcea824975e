"""Sites' names, through the API: letter case, former names, and twins that an earlier release stored."""

import pytest

from sites.models import Site
from tests.jobs.ads import pilot
from tests.sites.render.pilots.test_forms_agree import JOBS, selected_by_frontend
from tests.stored import add, change, publish, read, store_poll


@pytest.fixture
def browser(client, admin):
    client.force_login(admin)
    return client


def published(api, name, **fields):
    site = add(api, "sites", name=name, **fields)
    publish(api, site)
    return site


def rename(api, site, name):
    change(api, f"sites/{site['id']}", name=name)
    publish(api, site)


def is_closed_to(api, name):
    frontend = api.get("/api/v1/pilots/config/?for=glideinwms-frontend").text
    return len(selected_by_frontend(frontend, {"GLIDEIN_Site": name})) < len(JOBS)


def stored_twin(api, name, **fields):
    site = add(api, "sites", name="placeholder", **fields)
    Site.objects.filter(pk=site["id"]).update(name=name)
    publish(api, site)
    return site


def test_a_new_or_renamed_site_cannot_differ_from_another_in_letter_case_alone(api, browser):
    big, other = published(api, "BigIron"), add(api, "sites", name="Other")
    refusals = [
        api.post("/api/v1/sites/", {"name": "bigiron"}),
        api.patch(f"/api/v1/sites/{other['id']}/", {"name": "BIGIRON"}),
        api.post("/api/v1/policy/apply/", "format: 1\nsites:\n  bigiron: {}\n", content_type="application/yaml"),
        browser.post("/sites/new/", {"name": "bigiron", "tier": Site.objects.first().tier_id, "layout": "keep"}),
    ]
    assert all("Letter case does not tell sites apart" in refusal.text for refusal in refusals)

    change(api, f"sites/{big['id']}", name="Draft")
    assert "still published as BigIron" in api.post("/api/v1/sites/", {"name": "bigiron"}).text
    rename(api, big, "BIGIRON")
    assert Site.objects.count() == 2


def test_stored_twins_stay_editable_and_the_overview_asks_which_to_keep_until_one_is_renamed(api, browser):
    published(api, "BigIron", allowed_users=["prod"])
    twin = stored_twin(api, "bigiron")
    store_poll([pilot("a", 9000, GLIDEIN_Site='"bigiron"')])
    change(api, f"sites/{twin['id']}", gpu_jobs_only=True)

    assert "Sites BigIron and bigiron differ only in letter case" in browser.get("/").text
    assert [is_closed_to(api, name) for name in ("BigIron", "bigiron", "BIGIRON")] == [True, False, True]
    rename(api, twin, "Little")
    assert "letter case" not in browser.get("/").text
    assert is_closed_to(api, "bigiron")


def test_a_former_name_is_the_sites_until_another_site_is_published_under_it(api):
    site = published(api, "First", allowed_users=["prod"])
    rename(api, site, "Second")
    rename(api, site, "Third")
    store_poll([pilot("a", 9000, GLIDEIN_Site='"FIRST"')])

    assert is_closed_to(api, "first")
    assert read(api, "pending")["count"] == 0
    assert [slot["site"] for slot in read(api, "slots", site="second")["results"]] == ["Third"]
    assert [each["name"] for each in read(api, "capacity", site="THIRD")["sites"]] == ["Third"]
    add(api, "blocks", site=site["id"], reason="upgrade", minutes=60)
    assert '"First"' in api.get("/api/v1/pool/config/?for=negotiator").text

    published(api, "first")
    assert (is_closed_to(api, "First"), is_closed_to(api, "Second")) == (False, True)
    assert [slot["site"] for slot in read(api, "slots")["results"]] == ["first"]
    assert '"First"' not in api.get("/api/v1/pool/config/?for=negotiator").text
