"""Rendering and checking hold no lock, and what changes meanwhile is neither lost nor sent unseen."""

import pytest
from django.db import connection

from poolpolicy.core.condor.config import check
from sites.services.publishing import plan
from tests.jobs.ads import slot
from tests.sites.services.nodes import config
from tests.stored import add, change, publish, read, store_poll


@pytest.fixture
def meanwhile(monkeypatch):
    """Makes changes during the checks of the next publish, one for each attempt."""
    steps, is_nested = [], []

    def check_configs(files):
        if steps and not is_nested:
            is_nested.append(True)
            steps.pop(0)()
            is_nested.clear()
        check.check_configs(files)

    monkeypatch.setattr(plan, "check_configs", check_configs)
    return lambda *changes: steps.extend(changes)


def try_publish(api, site):
    route = f"sites/{site['id']}"
    return api.post(f"/api/v1/{route}/publish/", {"reason": "Slow", "digest": read(api, f"{route}/preview")["digest"]})


def test_a_block_that_is_made_during_a_publish_is_in_the_published_file(api, site, meanwhile):
    store_poll([slot("burning")])
    change(api, f"sites/{site['id']}", denied_users=["mallory"])
    meanwhile(lambda: add(api, "blocks", machine="burning", minutes=60, reason="Urgent"))

    assert try_publish(api, site).json()["revision"] == 3
    assert '"burning"' in config(api, site) and "mallory" in config(api, site)


def test_an_edit_of_the_previewed_policy_during_a_publish_is_a_conflict(api, site, meanwhile):
    meanwhile(lambda: change(api, f"sites/{site['id']}", allowed_users=[]))
    assert try_publish(api, site).status_code == 409
    assert read(api, f"sites/{site['id']}/revisions")["count"] == 1


def test_a_site_that_is_published_meanwhile_stays_in_the_file_for_all_pilots(api, site, meanwhile):
    meanwhile(lambda: publish(api, add(api, "sites", name="Other", denied_users=["trudy"])))
    assert try_publish(api, site).status_code == 201
    assert "trudy" in api.get("/api/v1/pilots/config/").text


def test_a_stream_of_other_edits_does_not_put_a_publish_off_for_good(api, site, meanwhile):
    meanwhile(*(lambda n=n: add(api, "groups", name=f"g{n}") for n in range(plan.ATTEMPTS_WITHOUT_LOCK)))
    assert try_publish(api, site).status_code == 201


def test_a_group_of_many_sites_is_checked_in_one_process_and_outside_any_transaction(
    transactional_db, api, monkeypatch
):
    group = f"groups/{add(api, 'groups', name='g', members=['alice'])['id']}"
    for number in range(3):
        publish(api, add(api, "sites", name=f"Site {number}", allowed_users=["group:g"]))
    change(api, group, members=["bob"])
    run_module, runs = check.run_module, []

    def counted(*arguments, **options):
        runs.append(connection.in_atomic_block)
        return run_module(*arguments, **options)

    monkeypatch.setattr(check, "run_module", counted)
    monkeypatch.setattr(plan, "check_configs", check.check_configs)

    assert len(add(api, f"{group}/publish", reason="Bob", digest=read(api, f"{group}/preview")["digest"])) == 3
    assert runs == [False]
