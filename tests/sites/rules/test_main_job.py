"""The main job, end to end: a browser, the real server and real daemons."""

import pytest
from playwright.sync_api import expect

from tests.bench.pool import IDLE, POLICY_FILE
from tests.bench.waiting import wait_for
from tests.sites.rules.policies import PRODUCTION, assert_still_on_first_run


@pytest.fixture(scope="module")
def pool(make_module_pool):
    return make_module_pool()


@pytest.fixture(scope="module")
def server(pool, make_module_server):
    return make_module_server("--collector", pool.address, env={"POOLPOLICY_DAEMON_TIMEOUT_SECONDS": "8"})


def add_site(pool, server, name, node, config="", **fields):
    """A site of one new node, whose config folder is the site's target. Returns the site's id."""
    pool.add_node(node, config=config)
    (pool.config_dir(node) / POLICY_FILE).unlink()
    site = server.api().post("sites/", name=name, hosts=[f"{node}.*"], **fields)["id"]
    server.api().post("targets/", site=site, kind="folder", path=str(pool.config_dir(node)))
    return site


def on(pool, node):
    return f'requirements = Machine == "{pool.machine(node)}"'


def reload_until(page, text):
    def shown():
        page.reload()
        return text in page.locator("main").inner_text()

    wait_for(shown, f"{page.url} to show {text!r}", interval=1)


def row_with(page, *texts):
    rows = page.get_by_role("row")
    for text in texts:
        rows = rows.filter(has_text=text)
    return rows


def test_a_coordinator_restricts_a_site_in_the_browser_and_the_pool_obeys(pool, server, page):
    own = """NUM_CPUS = 3
        use POLICY : Hold_If_Memory_Exceeded
        START = TARGET.Owner =!= "mallory" // by the site's admin
        PREEMPT = $(PREEMPT) || START =?= false
        IS_OWNER = (START =?= False)"""
    pool.write_later("lake", "Rack = 7\nSTARTD_ATTRS = Rack")
    add_site(pool, server, "Lake Side", "lake", own)
    earlier = pool.submit("carol", on(pool, "lake"))
    pool.wait_until_running(earlier)

    server.sign_in(page, "coordinator")
    page.get_by_role("navigation", name="Main").get_by_role("link", name="Sites").click()
    with page.expect_response("**/tier/"):
        page.get_by_label("Tier of Lake Side").select_option(label="restricted")
    row_with(page, "Lake Side").get_by_role("link", name="Review and publish").click()
    expect(page.locator("#preview")).to_contain_text("restricted")
    assert not (pool.config_dir("lake") / POLICY_FILE).exists()
    page.get_by_label("Reason").fill("Granted for simulation")
    page.get_by_role("button", name="Publish").click()
    page.get_by_role("link", name="Rollout").click()
    reload_until(page, "1 of 1 node current")

    ordinary = pool.submit("alice", on(pool, "lake"))
    qualifying = pool.submit("prod", f"{on(pool, 'lake')}\n{PRODUCTION}")
    pool.wait_until_running(qualifying)
    pool.wait_for_negotiation()
    assert pool.status(ordinary) == IDLE
    assert_still_on_first_run(pool, earlier)

    page.get_by_role("navigation", name="Site").get_by_role("link", name="Slots").click()
    reload_until(page, "prod@")
    expect(row_with(page, "Claimed", "prod@", qualifying)).to_be_visible()
    expect(row_with(page, "Claimed", "carol@", earlier)).to_be_visible()
    expect(row_with(page, "Unclaimed")).to_be_visible()
    expect(row_with(page, "alice@")).to_have_count(0)

    page.get_by_role("link", name="Audit log").click()
    change = row_with(page, "coordinator", "Lake Side").filter(has=page.locator("del", has_text="open"))
    expect(change.first.locator("ins").first).to_have_text("restricted")
    expect(row_with(page, "coordinator", "publish", "Granted for simulation")).to_be_visible()


def test_a_node_is_no_longer_current_once_a_later_file_overwrites_start(pool, server, page):
    site = add_site(
        pool, server, "Hill", "hill", "START = KeyboardIdle > 0 || TARGET.JobUniverse > 0", tier="restricted"
    )
    revision = server.api().post(f"sites/{site}/publish/", reason="Production only")["revision"]

    def nodes_current():
        return server.api().get(f"sites/{site}/rollout/")["nodes_current"]

    wait_for(lambda: nodes_current() == 1, "the node to be current")

    pool.write_policy("hill", "START = true\n", "zzz-local.conf")
    pool.reconfig("hill")
    wait_for(lambda: nodes_current() == 0, "the node to stop being current")

    assert [slot["PoolPolicyRevision"] for slot in pool.slots("hill")] == [revision]
    server.sign_in(page, "viewer")
    page.goto(f"{server.url}/sites/{site}/rollout/")
    expect(row_with(page, pool.machine("hill"), "drifted")).to_contain_text("START is set again after our file")


def test_a_frozen_schedd_gets_a_banner_that_names_it_and_the_rest_still_shows(pool, server, page):
    pool.add_schedd("submit2")
    server.sign_in(page, "viewer")
    page.goto(f"{server.url}/slots/")
    banner = page.locator("#pool-status").get_by_role("status")

    with pool.frozen("submit2", "schedd"):
        pool.add_node("late")
        reload_until(page, pool.machine("submit2"))
        reload_until(page, pool.machine("late"))
        expect(banner).to_contain_text(pool.machine("submit2"))
        expect(banner).not_to_contain_text(pool.machine("cm"))

    wait_for(lambda: page.reload() and banner.count() == 0, "the banner to go", interval=1)
