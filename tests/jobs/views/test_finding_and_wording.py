"""The pages find and say what they show, and what they do has a route."""

import re

import pytest

from poolpolicy.core.accounts.models import User
from tests.jobs.ads import jobs, slot
from tests.sites.services.everyday.people import person, published_site
from tests.stored import add, change, read, store_poll


@pytest.fixture
def browser(client, admin):
    client.force_login(admin)
    return client


def test_search_finds_the_parts_of_the_policy(api):
    add(api, "groups", name="xyz-g"), add(api, "tiers", name="xyz-t", mode="open"), add(api, "views", name="xyz-v")
    add(api, "qos", name="xyzq", kind="cpu", max_minutes=60)
    assert {each["kind"] for each in read(api, "search", q="XYZ")["results"]} == {
        "group",
        "tier",
        "QoS class",
        "saved view",
    }


@pytest.mark.parametrize("words", ["allowed users", "alice, bob", "yes", "everyone"])
def test_the_audit_log_is_searched_by_the_words_that_it_shows(api, browser, words):
    site = add(api, "sites", name="A", allowed_users=["alice", "bob"])
    change(api, f"sites/{site['id']}", allowed_users=None, gpu_jobs_only=True)
    assert read(api, "audit", search=words, action="update")["count"] == 1
    assert "(not set)" not in browser.get("/audit/", {"action": "update"}).text


def test_a_choice_is_taken_in_any_letter_case(api):
    api.post("/api/v1/policy/apply/", "format: 1\npool: {qos_mode: ENFORCE}\n", content_type="application/yaml")
    assert read(api, "pool")["qos_mode"] == "enforce"


def test_the_qos_check_says_when_it_judges_by_the_draft(api, browser):
    add(api, "qos", name="short", kind="cpu", max_minutes=60)
    assert "judges by the draft" in browser.get("/policy/qos/").text
    add(api, "pool/publish", reason="First")
    assert "judges by the draft" not in browser.get("/policy/qos/").text


def test_jobs_that_have_outrun_their_time_are_not_said_to_be_held(api, browser):
    add(api, "qos", name="short", kind="cpu", max_minutes=60)
    store_poll([slot("n")], jobs(3, JobStatus=2, JobCurrentStartDate=1, QoS='"short"', MaxRuntime=600))
    page = browser.get("/jobs/qos/").text
    assert "<strong>3</strong>have outrun their time" in page
    assert "queued before Enforce was published are never held" in page
    assert "would be held" not in page


def test_a_coordinator_of_one_site_finds_the_controls_of_another_disabled_with_a_reason(api, client):
    mine, other = (published_site(api, name) for name in ("Mine", "Other"))
    person("limited")
    add(api, "remits", user="limited", sites=["Mine"])
    add(api, "blocks", site=other["id"], minutes=5, reason="x")
    change(api, f"sites/{other['id']}", denied_users=["eve"])
    client.force_login(User.objects.get(username="limited"))
    for page in ("/sites/", "/sites/pending/", "/sites/blocks/", f"/sites/{other['id']}/"):
        text = client.get(page).text
        assert " disabled" in text and "limited is limited to other sites" in text, page
    assert re.search(r'name="name"[^>]* readonly', client.get(f"/sites/{mine['id']}/").text)


def test_the_overview_leads_through_the_first_steps(api, browser, tmp_path):
    def next_step():
        return getattr(browser.get("/").context["next_step"], "title", "").partition(" ")[0]

    seen = [next_step()]
    for step in (
        lambda: store_poll([slot("n")]),
        lambda: add(api, "sites", name="A"),
        lambda: add(api, "targets", site=read(api, "sites")["results"][0]["id"], path=str(tmp_path)),
        lambda: add(api, f"sites/{read(api, 'sites')['results'][0]['id']}/publish", reason="First"),
        lambda: store_poll([slot("n", PoolPolicySiteKey='"s1"')]),
    ):
        step()
        seen.append(next_step())
    assert seen == ["Connect", "Check", "Add", "Publish", "See", ""]


def test_a_slots_answer_and_the_map_have_routes(api):
    store_poll([slot("n", 8)])
    assert "no other job waits" in read(api, "slots/one", name="slot1@n")["summary"]
    assert read(api, "slots/map")["machines"] == [{"site": "A", "machine": "n", "cores": {"no_demand": 8}}]


def test_accounts_and_tokens_have_routes_and_a_token_makes_no_secret(api, browser):
    account = add(api, "accounts", username="new", role="viewer")
    assert change(api, f"accounts/{account['id']}", active=False)["active"] is False
    secret = browser.post("/api/v1/tokens/", {"name": "t"}, "application/json").json()["secret"]
    browser.logout()
    bearer = {"Authorization": f"Bearer {secret}"}
    for route in ("tokens/", f"accounts/{account['id']}/password/"):
        assert browser.post(f"/api/v1/{route}", {"name": "u"}, "application/json", headers=bearer).status_code == 403
    [token] = (each for each in read(api, "tokens")["results"] if each["name"] == "t")
    assert api.delete(f"/api/v1/tokens/{token['id']}/").status_code == 204
    assert browser.get("/api/v1/tokens/", headers=bearer).status_code == 401
