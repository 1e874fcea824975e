"""Review in git: what a file would do to the queue, and what is in force."""

import yaml

from tests.jobs.ads import jobs, slot
from tests.sites.services.everyday.people import in_force, new, previewed_and_published, published_site
from tests.sites.services.nodes import running
from tests.stored import add, change, read, store_poll


def apply(api, text, query=""):
    return api.post(f"/api/v1/policy/apply/?{query}", text, content_type="application/yaml")


def test_a_dry_run_previews_the_file_on_the_queue_and_stores_nothing(api):
    site = published_site(api, "A")
    change(api, published_site(api, "Untouched")["route"], gpu_jobs_only=True)
    store_poll([running(site, slot("a"))], jobs(3, owner="ana") + jobs(cluster=2, owner="@all `x` | y"))
    file = "format: 1\nsites:\n  A: {allowed_users: [ben]}\n"

    assert "preview" in apply(api, file, "preview=true").json()
    report = apply(api, file, "dry_run=true&preview=true").json()["preview"]
    assert "| Idle jobs that lose a site | 4 | `ana` (3), `@all 'x' ¦ y` (1) |" in report
    assert (
        "| Usable cores at these sites | 4 → 0 | |" in report,
        "Untouched" in report.partition("Also pending")[2],
    ) == (True, True)
    assert read(api, site["route"])["allowed_users"] is None


def test_what_is_in_force_is_exported_exactly_even_after_rollbacks(api):
    group = new(api, "groups", name="g", members=["ana"])
    tier = new(api, "tiers", name="t", mode="restricted", users=["cy"])
    sites = [published_site(api, name, tier="t", allowed_users=["group:g"]) for name in "AB"]
    previewed_and_published(api, group, members=["ana", "ben"])
    previewed_and_published(api, tier, users=["dee"])
    add(api, f"{sites[1]['route']}/rollback", revision=1, reason="x")
    change(api, group, members=["draft"]), add(api, "sites", name="Draft"), change(api, "pool", qos_mode="enforce")

    text = api.get("/api/v1/policy/?published=true").text
    policy = yaml.safe_load(text)
    assert (policy["groups"]["g"]["members"], policy["pool"]["qos_mode"]) == (["ana", "ben"], "report")
    assert {name: site["allowed_users"] for name, site in policy["sites"].items()} == {"A": ["group:g"], "B": ["ana"]}
    assert [policy["tiers"][site["tier"]]["users"] for site in policy["sites"].values()] == [["dee"], ["cy"]]

    before = [(in_force(site).allowed_users.members, in_force(site).tier.users) for site in sites]
    assert apply(api, text, "force=true").status_code == 200
    for site in sites:
        previewed_and_published(api, site["route"])
    assert [(in_force(site).allowed_users.members, in_force(site).tier.users) for site in sites] == before
