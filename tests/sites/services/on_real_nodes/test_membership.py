"""Nodes that two sites lay claim to."""

import time

from tests.bench.pool import IDLE
from tests.bench.waiting import wait_for
from tests.sites.rules.policies import assert_still_on_first_run
from tests.sites.services.on_real_nodes.test_blocks import block, wait_until_explained


def move(old, name):
    """To a new site, while the old one's pattern still fits."""
    api = old.api
    [target] = (each for each in api.get("targets/")["results"] if each["site"] == old.id)
    new = api.post("sites/", name=name, hosts=[old.machine])
    api.post(f"sites/{new['id']}/publish/", reason="A test")
    api.patch(f"targets/{target['id']}/", site=new["id"])
    wait_for(lambda: old.advertised("PoolPolicySite") == {name}, "the node to change site")


def test_a_pause_spares_a_machine_that_another_sites_pattern_takes_first(pool, make_site):
    first, paused = make_site("cape", delivered=False), make_site("dell", delivered=False)
    paused.api.patch(paused.route, hosts=["dell.*", "cape.*"])

    pause = block(paused, site=paused.id, minutes=60)
    refused = paused.submit("bob")
    first.run("carol")
    wait_until_explained(paused, refused)
    assert pool.status(refused) == IDLE
    assert paused.api.request("DELETE", pause).status_code == 204


def test_a_node_that_is_moved_to_another_site_is_told_to_read_its_file(pool, make_site):
    old = make_site("ford")
    old.publish()
    move(old, "Ford East")
    wait_for(lambda: old.rollout()["counts"]["gone"] == 1, "the old site to lose the node")


def test_a_node_that_leaves_a_preferred_site_keeps_its_job_though_a_claim_waits(pool, make_site):
    old = make_site("glen", "NUM_CPUS = 1")
    old.publish(tier="preferred")
    running = old.run("alice")
    waiting = old.submit("bob", "+IsProduction = true")
    wait_for(lambda: "Retiring" in old.advertised("Activity"), "the claim to wait")
    wait_for(lambda: old.rollout()["nodes_current"] == 1, "the server to see the stamp")

    move(old, "Glen East")

    pool.wait_for_negotiation()
    time.sleep(6)  # the startd looks at retirement every 5 s
    assert_still_on_first_run(pool, running)
    assert pool.status(waiting) == IDLE


def test_a_node_keeps_its_job_when_the_old_site_is_published_first_and_the_new_one_never_again(pool, make_site):
    old = make_site("holm", "NUM_CPUS = 1")
    new = f"sites/{old.api.post('sites/', name='Holm East')['id']}/"
    old.api.post(f"{new}publish/", reason="Before it has this node")
    old.publish(tier="preferred")
    running = old.run("alice")
    old.submit("bob", "+IsProduction = true")
    wait_for(lambda: "bob" in old.advertised("PreemptingOwner"), "the claim to wait")

    old.publish(hosts=[])
    [target] = [each for each in old.api.get("targets/")["results"] if each["site"] == old.id]
    assert old.api.request("DELETE", f"targets/{target['id']}/").status_code == 204
    pool.write_policy("holm", old.api.request("GET", f"{new}config/").text)
    pool.reconfig("holm")

    wait_for(lambda: old.advertised("PoolPolicySite") == {"Holm East"}, "the other site's file")
    pool.wait_for_negotiation(6)
    assert_still_on_first_run(pool, running)
