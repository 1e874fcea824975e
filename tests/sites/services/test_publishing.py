from datetime import timedelta

import pytest
from django.utils import timezone

from poolpolicy import tasks
from poolpolicy.core.publishing.models import Delivery
from tests.stored import add, change, publish, read


@pytest.fixture
def site(api):
    return add(api, "sites", name="Titan")


def config(api, site):
    return api.get(f"/api/v1/sites/{site['id']}/config/").text


def folder_target(api, site, folder):
    return add(api, "targets", site=site["id"], kind="folder", path=str(folder), reconfig=False)


def test_an_edit_changes_no_file_until_it_is_published(api, site):
    assert api.get(f"/api/v1/sites/{site['id']}/config/").status_code == 404
    publish(api, site)
    first = config(api, site)
    change(api, f"sites/{site['id']}", tier="restricted")
    assert config(api, site) == first
    assert publish(api, site) == 2
    assert config(api, site) != first


def test_a_file_that_fails_its_check_never_becomes_a_revision(api, site, monkeypatch):
    publish(api, site)
    good = config(api, site)
    monkeypatch.setattr("sites.render.node_file.start_section", lambda rules: "START = (")
    assert api.post(f"/api/v1/sites/{site['id']}/publish/", {"reason": "x"}).status_code == 400
    assert config(api, site) == good


def test_the_audit_entry_of_a_first_revision_shows_only_what_it_sets(api, site):
    change(api, f"sites/{site['id']}", gpu_jobs_only=True)
    publish(api, site)
    assert read(api, "audit")["results"][0]["changes"] == {"gpu_jobs_only": [False, True], "revision": [None, 1]}


def test_the_audit_entry_of_a_revision_names_the_list_or_class_that_changed(api, site):
    group = add(api, "groups", name="g", members=["a"])
    qos = add(api, "qos", name="short", kind="cpu", max_minutes=60)
    change(api, f"sites/{site['id']}", allowed_users=["group:g"])
    publish(api, site), add(api, "pool/publish", reason="test")
    change(api, f"groups/{group['id']}", members=["a", "b"])
    change(api, f"sites/{site['id']}", denied_users=["c"])
    change(api, f"qos/{qos['id']}", max_minutes=90)
    publish(api, site), add(api, "pool/publish", reason="test")

    assert [entry["changes"] for entry in read(api, "audit")["results"][:2]] == [
        {"qos.short.max_minutes": [60, 90], "revision": [1, 2]},
        {"allowed_users.from_groups": [["a"], ["a", "b"]], "denied_users": [[], ["c"]], "revision": [1, 2]},
    ]


def test_publishing_needs_a_reason(api, site):
    assert "reason" in api.post(f"/api/v1/sites/{site['id']}/publish/", {"reason": " "}).json()


def test_a_folder_gets_the_newest_revision_and_nothing_else(api, site, tmp_path):
    publish(api, site), publish(api, site)
    target = folder_target(api, site, tmp_path)
    tasks.sweep()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"zz-poolpolicy.conf": config(api, site)}
    assert read(api, f"targets/{target['id']}")["delivery"]["revision"] == 2


def test_a_failed_delivery_shows_its_error_and_is_retried_later(api, site, tmp_path):
    folder = tmp_path / "config.d"
    route = f"targets/{folder_target(api, site, folder)['id']}"
    publish(api, site)
    tasks.sweep()
    assert "No such file" in read(api, route)["delivery"]["error"]

    folder.mkdir()
    tasks.sweep()
    assert not list(folder.iterdir())
    Delivery.objects.update(retry_at=timezone.now() - timedelta(seconds=1))
    tasks.sweep()
    assert read(api, route)["delivery"]["state"] == "delivered"


def test_an_older_revision_never_replaces_a_newer_one(api, site, tmp_path):
    publish(api, site)
    newer = config(api, site).replace("revision 1", "revision 7")
    (tmp_path / "zz-poolpolicy.conf").write_text(newer)
    target = folder_target(api, site, tmp_path)
    tasks.sweep()
    assert (tmp_path / "zz-poolpolicy.conf").read_text() == newer
    assert "revision 7" in read(api, f"targets/{target['id']}")["delivery"]["error"]


def test_a_read_only_server_delivers_nothing(api, site, tmp_path, settings):
    settings.READ_ONLY = True
    target = folder_target(api, site, tmp_path)
    publish(api, site)
    tasks.sweep()
    tasks.deliver(target["id"])
    assert not list(tmp_path.iterdir())
    assert read(api, f"targets/{target['id']}")["delivery"]["state"] == "held back"


def test_two_targets_cannot_write_one_file(api, site, tmp_path):
    folder_target(api, site, tmp_path)
    other = add(api, "sites", name="Other")
    assert "path" in api.post("/api/v1/targets/", {"site": other["id"], "path": f"{tmp_path}/"}).json()
