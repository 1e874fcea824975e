"""The pages find and say what they show, and what they do has a route."""

import re

import pytest

from poolpolicy.core.accounts.models import User
from tests.jobs.ads import jobs, pilot, slot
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


def test_a_coordinator_of_one_site_is_led_to_no_form_that_would_refuse(api, client):
    for name in ("Mine", "Other"):
        published_site(api, name)
    store_poll([slot("m", site="Mine"), slot("o", site="Other")])
    person("limited")
    add(api, "remits", user="limited", sites=["Mine"])
    view = add(api, "views", name="V")
    client.force_login(User.objects.get(username="limited"))

    def is_disabled(page, label):
        return bool(re.search(rf'disabled\s+title="[^"]*limited[^"]*">{label}<', client.get(page).text))

    assert is_disabled("/slots/one/?name=slot1@o", "Block this machine")
    assert not is_disabled("/slots/one/?name=slot1@m", "Block this machine")
    assert is_disabled("/users/?name=alice", "Ban or cap")
    assert is_disabled("/policy/qos/", "Add a class")
    assert is_disabled("/capacity/", "Save as a view")
    assert is_disabled(f"/capacity/views/{view['id']}/", "Edit this view")
    refused = client.post("/sites/blocks/", {"machine": "o", "minutes": "5", "reason": "Typed with care"})
    assert refused.status_code == 403
    assert "Typed with care" in refused.text and "limited to other sites" in refused.text


def test_search_says_when_it_shows_only_some(browser):
    store_poll([slot(f"wn{number:02}") for number in range(21)])
    assert "Only the first 20" in browser.get("/search/?q=wn").text
    assert "Only the first" not in browser.get("/search/?q=wn1").text


def test_the_jobs_behind_each_figure_and_cause_have_routes(api):
    store_poll([pilot("n", 9000, cpus=2)], jobs(5) + jobs(3, memory=99999, owner="bob", cluster=2))
    [site] = read(api, "demand")["sites"]
    never, matches = sorted(read(api, "jobs/causes")["results"], key=lambda cause: cause["jobs"])

    assert read(api, "jobs", counted="unplaced")["count"] == read(api, "capacity")["unplaced_jobs"] == 6
    assert read(api, "jobs", pilots_of="a")["count"] == site["jobs"] == 3
    assert read(api, "jobs", job_constraint='Owner == "bob"')["count"] == 3
    assert (never["verdict"], never["users"], never["oldest"]["job_id"]) == ("never", {"bob": 3}, "2.0")
    assert read(api, "jobs", cause=matches["headline"])["count"] == 5


@pytest.mark.parametrize(
    ("name", "value", "label"),
    [
        ("on_site", "a", "Placed at"),
        ("node_class", "big", "Placed on class"),
        ("slot_constraint", "true", "slots where"),
    ],
)
def test_a_filter_of_a_placement_is_shown_and_taken_only_with_its_figure(api, browser, name, value, label):
    store_poll([pilot("n", 9000, cpus=2)], jobs(5))

    assert label in browser.get("/jobs/", {name: value, "counted": "unplaced"}).text
    assert label not in browser.get("/jobs/", {name: value}).text
    assert api.get("/api/v1/jobs/", {name: value, "counted": "unplaced"}).status_code == 200
    refusal = api.get("/api/v1/jobs/", {name: value})
    assert refusal.status_code == 400 and "`counted`" in refusal.json()[name][0]


def test_the_role_user_cannot_probe_the_queue_with_a_constraint(api):
    api.force_authenticate(User.objects.create(username="alice", role="user"))
    assert api.get("/api/v1/jobs/", {"job_constraint": "true"}).status_code == 403


def test_jobs_by_class_versions_and_sites_of_a_tier_have_routes(api):
    add(api, "qos", name="short", kind="cpu", max_minutes=60)
    store_poll([slot("n")], jobs(2, QoS='"short"', MaxRuntime=600) + jobs(1, cluster=2, QoS='"none"'))
    assert [job["qos"] for job in read(api, "jobs/qos")["results"]] == ["short", "short"]
    assert [job["job_id"] for job in read(api, "jobs/qos", show="refused")["results"]] == ["2.0"]

    group = f"groups/{add(api, 'groups', name='g', members=['alice'])['id']}"
    add(api, f"{group}/publish", reason="First")
    change(api, group, members=["alice", "bob"])
    add(api, f"{group}/publish", reason="Bob")
    assert "bob" in read(api, f"{group}/compare", since=1, to=2)["changes"][0]

    add(api, "sites", name="A"), add(api, "sites", name="B", tier="restricted")
    assert [site["name"] for site in read(api, "sites", tier="restricted")["results"]] == ["B"]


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
