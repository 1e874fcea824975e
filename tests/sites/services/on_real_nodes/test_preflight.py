"""The real server reads nodes' config in the background, and asks before a change brings an obstacle."""

from playwright.sync_api import expect

from tests.bench.waiting import wait_for
from tests.sites.services.on_real_nodes.test_restart import wait_for_restart


def test_the_page_shows_an_obstacle_and_publishes_only_once_it_is_accepted(server, make_site, page):
    site = make_site("pine", "ASSIGN_CPU_AFFINITY = true")
    wait_for(lambda: site.api.get(f"{site.route}preview/")["warnings"] == [], "the node's config to be read")
    server.sign_in(page, "coordinator")
    page.goto(f"{server.url}/{site.route}")

    page.get_by_label("Layout", exact=True).select_option("suspendable")
    expect(page.locator("#preview")).to_contain_text(f"Obstacle. On {site.machine}: ASSIGN_CPU_AFFINITY")
    page.get_by_label("Reason").fill("Pairs")
    page.get_by_role("button", name="Publish").click()
    expect(page.locator("#editor")).to_contain_text("Nothing was published")
    assert site.rollout()["revision"] is None

    page.get_by_label("Accept these obstacles").check()
    page.get_by_role("button", name="Publish").click()
    expect(page.locator("#preview")).to_contain_text("Obstacle, accepted or already there")
    assert site.rollout()["revision"] == 1


def test_a_publish_waits_for_a_missing_reading_but_not_for_a_hung_node(pool, make_site):
    site = make_site("moor", "ASSIGN_CPU_AFFINITY = true")
    site.api.patch(site.route, layout="suspendable")
    assert site.api.request("POST", f"{site.route}publish/", {"reason": "At once"}).status_code == 400

    # A name that no site claims yet, so that nothing has read it.
    pool.add_node("fen")
    wait_for(lambda: site.api.get(f"slots/?machine={pool.machine('fen')}")["count"], "the server to see it")
    with pool.frozen("fen", "startd"):
        route = f"sites/{site.api.post('sites/', name='Fen', hosts=['fen.*'])['id']}/"
        [warning] = site.api.post(f"{route}publish/", reason="Hung")["warnings"]
    pool.kill_host("fen")

    assert warning.startswith(f"The config of {pool.machine('fen')}")


def test_a_restart_fails_if_the_last_reading_before_its_command_shows_an_obstacle(pool, make_site):
    site = make_site("wold")
    site.publish(layout="suspendable")
    wait_for(lambda: site.rollout()["nodes_need_restart"] == 1, "the node to need a restart")
    startd = pool.pid("wold", "startd")

    # The node reads this only when it is told of the block that precedes its restart.
    pool.write_later("wold", "SUSPEND = false")
    site.api.post(f"{site.route}restart/", reason="Pairs")

    wait_for_restart(site, "failed", "SUSPEND is set again after our file")
    assert pool.pid("wold", "startd") == startd
