"""A stale form is saved twice, as a person would after reading the conflict."""

import json

import pytest

from poolpolicy.core.publishing.models import Target
from sites.models import Remit, Site
from tests.stored import add, change, publish, read


@pytest.fixture
def browser(client, admin):
    client.force_login(admin)
    return client


def sent_again(response, typed):
    form = response.context["form"]
    return {name: form.data.getlist(name) for name in typed}


def test_a_typo_in_a_stale_form_loses_neither_edit(api, browser):
    route = f"sites/{add(api, 'sites', name='A')['id']}"
    site = Site.objects.get()
    typed = {"base": json.dumps(site.as_data()), "name": "A", "tier": site.tier_id, "layout": "keep"}
    typed |= {"reserved_cpus": 0, "high_priority_users_who": "everyone", "denied_users": ""}
    change(api, route, denied_users=["mallory"])

    refused = browser.post(f"/{route}/", typed | {"allowed_users": "group:typo"})
    assert "no group typo" in refused.text
    typed = sent_again(refused, typed) | {"allowed_users": "bob"}
    conflict = browser.post(f"/{route}/", typed)
    assert "changed this while you were editing" in conflict.text
    assert browser.post(f"/{route}/", sent_again(conflict, typed)).status_code == 302
    assert (read(api, route)["allowed_users"], read(api, route)["denied_users"]) == (["bob"], ["mallory"])


def test_a_stale_form_does_not_move_a_target_back_to_its_old_site(api, browser):
    old, new = (add(api, "sites", name=name)["id"] for name in "AB")
    route = f"targets/{add(api, 'targets', site=old, path='/one')['id']}"
    typed = {"base": json.dumps(Target.objects.get().as_data()), "site": old, "file": "condor", "kind": "folder"}
    typed |= {"path": "/two"}
    change(api, route, site=new)

    browser.post(f"/policy/{route}/", sent_again(browser.post(f"/policy/{route}/", typed), typed))
    assert (read(api, route)["site"], read(api, route)["path"]) == (new, "/two")


def test_a_stale_form_does_not_grant_a_site_that_was_taken_away(api, browser, coordinator):
    keys = [add(api, "sites", name=name)["key"] for name in "ABC"]
    route = f"remits/{add(api, 'remits', user='coordinator', sites=['A', 'B', 'C'])['id']}"
    typed = {"base": json.dumps(Remit.objects.get().as_data()), "user": coordinator.pk, "sites": keys}
    change(api, route, sites=["A", "C"])

    again = sent_again(browser.post(f"/policy/{route}/", typed), typed)
    assert browser.post(f"/policy/{route}/", again).status_code == 302
    assert read(api, route)["sites"] == ["A", "C"]


def test_a_discard_keeps_an_edit_that_its_sender_has_not_seen(api, browser):
    site = add(api, "sites", name="A")
    publish(api, site)
    for route, edit in {f"sites/{site['id']}": {"gpu_jobs_only": True}, "pool": {"early_preemption": True}}.items():
        tag = api.get(f"/api/v1/{route}/")["ETag"]
        change(api, route, **edit)
        assert api.post(f"/api/v1/{route}/discard/", headers={"If-Match": tag}).status_code == 412
        back = {"revision": 1, "reason": "x"}
        assert api.post(f"/api/v1/{route}/rollback/", back, headers={"If-Match": tag}).status_code == 412
    page = browser.post(f"/sites/{site['id']}/discard/", {"version": "as it was"}, follow=True)
    assert "changed after you read it" in page.text
    assert read(api, "pending")["count"] == 2
