"""What a delivery may replace, and what happens when its file is altered later. Each for folder, ssh and git."""

import pytest

from poolpolicy import tasks
from poolpolicy.core.publishing.transports import ssh
from tests.poolpolicy.core.publishing.places import FILE, Folder, Repository, checked, config, swept, target_of
from tests.stored import add, change, publish, read, store_poll


@pytest.fixture(params=["folder", *(pytest.param(kind, marks=pytest.mark.slow) for kind in ("ssh", "git"))])
def place(request, tmp_path):
    if request.param == "git":
        return Repository(request.getfixturevalue("repository"))
    if request.param == "ssh":
        return Folder(tmp_path / "config.d", kind="ssh", hosts=[request.getfixturevalue("sshd").host])
    return Folder(tmp_path / "config.d")


def another_site(api):
    site = add(api, "sites", name="Other")
    publish(api, site)
    return site


def test_a_file_that_is_not_ours_stays_until_it_is_moved(api, site, place):
    target = target_of(api, site, **place.fields)
    pulling = "include command : /usr/local/bin/poolpolicy-pull https://policy.test/pull/k/condor\n"
    for own in (pulling, "\n", f"# Copied from\n{config(api, site)}"):
        place.write(own)
        delivery = swept(api, target)
        assert (delivery["state"], place.read()) == ("failing", own)
        assert FILE in delivery["error"] and "not PoolPolicy's" in delivery["error"]
    place.remove()
    assert (swept(api, target)["state"], place.read()) == ("delivered", config(api, site))


def test_a_clusters_own_job_submit_lua_stays(api, place):
    place.write("-- ours\n", "job_submit.lua")
    add(api, "pool/publish", reason="First")
    assert "job_submit.lua" in swept(api, target_of(api, None, **place.fields, **{"for": "slurm"}))["error"]
    assert place.read("job_submit.lua") == "-- ours\n"


def test_a_link_or_a_folder_with_our_name_stays(api, site, place):
    target = target_of(api, site, **place.fields)
    place.alter(lambda folder: (folder / FILE).symlink_to("nowhere"))
    assert swept(api, target)["state"] == "failing"
    assert place.read() is None and (place.folder / FILE).is_symlink()

    place.remove()
    (place.folder / FILE).mkdir()
    place.write("kept", f"{FILE}/inner")
    assert swept(api, target)["state"] == "failing"
    assert [path.name for path in (place.folder / FILE).iterdir()] == ["inner"]


def test_the_second_site_to_reach_a_place_fails_whatever_name_it_uses(api, site, place):
    first = target_of(api, site, **place.fields)
    swept(api, first)
    delivery = swept(api, target_of(api, another_site(api), **place.by_another_name))
    assert "another site's file (site Titan)" in delivery["error"]
    assert (checked(api, first)["state"], place.read()) == ("delivered", config(api, site))


def test_a_target_that_is_given_to_another_site_replaces_its_own_file(api, site, place):
    swept(api, target := target_of(api, site, **place.fields))
    change(api, f"targets/{target['id']}", site=(other := another_site(api))["id"])
    assert (swept(api, target)["state"], place.read()) == ("delivered", config(api, other))


def test_an_archived_sites_neutral_file_makes_way_for_a_new_site(api, site, place):
    add(api, f"sites/{site['id']}/release", reason="Leaving")
    swept(api, target_of(api, site, **place.fields))
    store_poll()
    assert api.delete(f"/api/v1/sites/{site['id']}/").status_code == 204
    other = another_site(api)
    assert (swept(api, target_of(api, other, **place.fields))["state"], place.read()) == (
        "delivered",
        config(api, other),
    )


def test_a_deleted_or_edited_file_is_delivered_again_and_the_edit_is_kept(api, site, place):
    swept(api, target := target_of(api, site, **place.fields))
    assert checked(api, target)["note"] == ""

    place.remove()
    assert "delivered again" in checked(api, target)["note"]
    assert place.read() == config(api, site)

    place.write(edited := config(api, site) + "START = false\n")
    assert (checked(api, target)["state"], place.read()) == ("delivered", config(api, site))
    assert place.has_kept(edited)

    place.write("START = false\n")
    assert (checked(api, target)["state"], place.read()) == ("failing", "START = false\n")


def test_the_same_number_with_other_content_does_not_count_as_delivered(api, site, place):
    place.write(other := config(api, site) + "START = false\n")
    swept(api, target_of(api, site, **place.fields))
    assert place.read() == config(api, site) and place.has_kept(other)


def test_a_publish_is_numbered_above_what_a_target_holds(api, site, place):
    place.write(config(api, site).replace("revision 1", "revision 7"))
    assert "publish again" in swept(api, target := target_of(api, site, **place.fields))["error"]
    assert publish(api, site) == 8
    assert (swept(api, target)["state"], place.read()) == ("delivered", config(api, site))


def test_a_folder_is_checked_at_every_sweep(api, site, tmp_path):
    swept(api, target_of(api, site, "folder", path=str(tmp_path)))
    (tmp_path / FILE).unlink()
    tasks.sweep()
    assert (tmp_path / FILE).read_text() == config(api, site)


def test_a_check_visits_one_batch_of_hosts_and_goes_round_them_all(api, site, sshd, tmp_path, monkeypatch):
    monkeypatch.setattr(ssh, "PARALLEL_HOSTS", 1)
    sshd.trust(sshd.port, sshd.other_port)
    target = target_of(api, site, "ssh", hosts=[sshd.host, sshd.stranger], path=str(tmp_path))
    assert swept(api, target)["state"] == "delivered"
    sshd.trust(sshd.port)
    assert swept(api, target)["state"] == "delivered"
    assert checked(api, target)["state"] == "delivered"
    assert checked(api, target)["error"].startswith(sshd.stranger)
    assert read(api, f"targets/{target['id']}")["delivery"]["revision"] == 1
