"""Nodes that two sites lay claim to."""

from tests.bench.pool import IDLE
from tests.bench.waiting import wait_for
from tests.safe_change.test_blocks import block, wait_until_explained


def test_a_pause_spares_a_machine_that_another_sites_pattern_takes_first(pool, make_site):
    first, paused = make_site("cove", delivered=False), make_site("dune", delivered=False)
    paused.api.patch(paused.route, hosts=["dune.*", "cove.*"])

    pause = block(paused, site=paused.id, minutes=60)
    refused = paused.submit("bob")
    first.run("carol")
    wait_until_explained(paused, refused)
    assert pool.status(refused) == IDLE
    assert paused.api.request("DELETE", pause).status_code == 204


def test_a_node_that_is_moved_to_another_site_is_told_to_read_its_file(pool, make_site):
    old = make_site("ford")
    old.publish()
    api = old.api
    [target] = (each for each in api.get("targets/")["results"] if each["site"] == old.id)
    new = api.post("sites/", name="Ford East", hosts=old.api.get(old.route)["hosts"])
    api.post(f"sites/{new['id']}/publish/", reason="A test")

    api.patch(old.route, hosts=[])
    api.patch(f"targets/{target['id']}/", site=new["id"])

    wait_for(lambda: old.advertised("PoolPolicySite") == {"Ford East"}, "the node to change site")
