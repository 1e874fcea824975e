"""A file does not set back what someone changed after it was exported, or after policy was last applied."""

import pytest
from rest_framework.test import APIClient

from tests.stored import add, change, publish, read

BANS = "format: 1\nsites:\n  Titan: {{denied_users: [{}]}}\n"


@pytest.fixture
def colleague(coordinator):
    client = APIClient()
    client.force_authenticate(coordinator)
    return client


@pytest.fixture
def titan(api):
    return f"sites/{add(api, 'sites', name='Titan', denied_users=['eve'])['id']}"


def export(api):
    return api.get("/api/v1/policy/").text


def apply(api, text, query="", status=200):
    response = api.post(f"/api/v1/policy/apply/?{query}", text, content_type="application/yaml")
    assert response.status_code == status, response.content
    return response.json().get("detail")


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ({"denied_users": ["eve", "mallory"]}, "sites.Titan.denied_users, which coordinator changed"),
        ({"denied_users": []}, "sites.Titan.denied_users, which coordinator changed"),
        ({"allowed_users": ["alice"]}, "sites.Titan.allowed_users"),
        ({"tier": "restricted"}, "sites.Titan.tier"),
        ({"name": "Atlas"}, "sites.Titan, which coordinator renamed"),
    ],
)
def test_a_stale_export_is_refused_with_the_field_and_the_person_unless_forced(api, colleague, titan, edit, words):
    file = export(api)
    edited = change(colleague, titan, **edit)

    assert words in apply(api, file, status=409)
    assert words in apply(api, file, "dry_run=true", status=409)
    assert read(api, titan) == edited

    apply(api, file, "force=true")
    assert ["eve"] in [site["denied_users"] for site in read(api, "sites")["results"] if site["name"] == "Titan"]


def test_objects_that_were_created_or_deleted_since_are_not_pruned_or_brought_back(api, colleague, titan):
    file = export(api)
    add(colleague, "groups", name="new")
    apply(api, file)
    assert "groups.new, which coordinator created" in apply(api, file, "prune=true", status=409)
    colleague.delete(f"/api/v1/{titan}/")
    assert "sites.Titan, which coordinator deleted" in apply(api, file, status=409)


def test_what_was_changed_before_the_export_may_be_undone_in_it(api, colleague, titan):
    change(colleague, titan, denied_users=["mallory"])
    apply(api, export(api).replace("mallory", "eve"))
    assert read(api, titan)["denied_users"] == ["eve"]


def test_a_file_that_has_taken_a_ban_in_may_later_drop_it_but_an_older_export_may_not(api, colleague, titan):
    kept_in_git = export(api)
    change(api, titan, gpu_jobs_only=True)
    stale = export(api)
    kept_in_git = kept_in_git.replace("gpu_jobs_only: false", "gpu_jobs_only: true")
    change(colleague, titan, denied_users=["eve", "mallory"])

    apply(api, kept_in_git.replace("- eve", "- eve\n    - mallory"))

    apply(api, stale, status=409)
    apply(api, kept_in_git)
    assert read(api, titan)["denied_users"] == ["eve"]


def test_a_file_written_by_hand_goes_by_the_last_apply_that_set_the_field(api, colleague, titan):
    apply(api, BANS.format("eve, zoe"))
    apply(api, BANS.format("eve"))
    change(colleague, titan, denied_users=["eve", "mallory"])
    apply(api, "format: 1\nsites:\n  Titan: {gpu_jobs_only: true}\n")

    assert "coordinator" in apply(api, BANS.format("eve"), status=409)
    apply(api, BANS.format("mallory"))


def test_the_first_file_ever_does_not_reverse_an_update_either(api, colleague, titan):
    change(colleague, titan, denied_users=["eve", "mallory"])
    apply(api, BANS.format("eve"), status=409)
    apply(api, BANS.format("mallory"))


def test_a_colleagues_file_is_news_to_an_older_export_and_ones_own_is_not(api, colleague, titan):
    file = export(api)
    apply(api, BANS.format("eve, zoe"))
    apply(api, file)
    apply(colleague, BANS.format("eve, mallory"))
    assert "coordinator" in apply(api, file, status=409)


def test_applying_the_mistake_again_after_its_rollback_is_refused(api, titan):
    site = read(api, titan)
    publish(api, site)
    apply(api, BANS.format("oops"))
    publish(api, site)
    add(api, f"{titan}/rollback", revision=1, reason="Undo")

    assert "sites.Titan.denied_users, which admin changed" in apply(api, BANS.format("oops"), status=409)


def test_an_export_from_before_the_first_poll_leaves_the_home_domains_alone(api):
    file = export(api)
    change(api, "pool", home_domains=["lab.test"])
    apply(api, file)
    assert read(api, "pool")["home_domains"] == ["lab.test"]
