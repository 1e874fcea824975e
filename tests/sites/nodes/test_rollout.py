from tests.jobs.ads import slot
from tests.sites.services.nodes import running
from tests.stored import add, change, publish, read, store_poll


def test_each_node_is_current_behind_drifted_or_gone(api, site):
    store_poll([slot(name) for name in "abcde"])
    change(api, f"sites/{site['id']}", tier="restricted")
    old = running(site, slot("b"))
    publish(api, site)
    heard = {"LastHeardFrom": "5000"}
    nodes = [running(site, slot("a")), old, running(site, slot("c")) | {"Start": "true"}]
    store_poll([node | heard for node in nodes] + [running(site, slot("d", LastHeardFrom=1))])
    states = {node["name"]: node["state"] for node in read(api, f"sites/{site['id']}/rollout")["nodes"]}
    assert states == {"a": "current", "b": "behind", "c": "drifted", "d": "gone", "e": "gone"}


def test_a_site_is_archived_only_once_its_release_is_confirmed(api, site):
    url = f"/api/v1/sites/{site['id']}/"
    store_poll([running(site, slot("a"))])
    assert "Release it first" in api.delete(url).json()["detail"]
    add(api, f"sites/{site['id']}/release", reason="leaving")
    assert "not confirmed" in api.delete(url).json()["detail"]
    store_poll([running(site, slot("a"))])
    assert api.delete(url).status_code == 204
    assert api.get(url).status_code == 404
    assert add(api, "sites", name="A")["key"] != site["key"]


def test_a_site_is_not_archived_before_the_neutral_file_has_reached_its_targets(api, site, tmp_path):
    add(api, "targets", site=site["id"], path=str(tmp_path / "missing"))
    add(api, f"sites/{site['id']}/release", reason="leaving")
    store_poll()
    assert "has not reached" in api.delete(f"/api/v1/sites/{site['id']}/").json()["detail"]
