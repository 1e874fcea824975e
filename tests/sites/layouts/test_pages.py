"""The layout editor and the pairs page, in a real browser on real daemons."""

from playwright.sync_api import expect

from tests.bench.waiting import wait_for


def test_a_coordinator_draws_pairs_and_watches_one_job_suspend_another(pool, server, page):
    pool.add_node("n1", gpus=2)
    api = server.api()
    site = api.post("sites/", name="Lab", hosts=["n1.*", "n2.*"])
    wait_for(lambda: api.get("slots/?site=Lab")["count"], "the poll")
    server.sign_in(page, "coordinator")
    page.goto(f"{server.url}/sites/{site['id']}/")
    preview = page.locator("#preview")
    expect(preview).to_contain_text("2 GPUs that nobody asked for")

    page.get_by_label("Layout").select_option("suspendable")
    page.get_by_label("Cores", exact=True).fill("1")
    page.get_by_label("Memory", exact=True).fill("4 gb")
    page.get_by_label("Resource name").fill("ioslot")
    page.get_by_label("Resource memory").first.fill("8GB")
    expect(preview.get_by_role("alert").first).to_contain_text("memory")
    page.get_by_label("Resource memory").first.fill("1GB")
    expect(preview.locator(".drawn li")).to_have_count(3)
    expect(preview).to_contain_text("Needs a restart")
    expect(preview.get_by_role("alert")).to_contain_text("would hide the 2 GPUs")
    page.get_by_label("Accept these obstacles").check()
    page.get_by_label("Reason").fill("pairs")
    page.get_by_role("button", name="Publish").click()
    expect(page.get_by_text("Published revision 1")).to_be_visible()

    file = api.request("GET", f"sites/{site['id']}/config/").text
    pool.write_policy("n1", file)
    pool.reconfig("n1")
    pool.add_node("n2", file)
    rollout = {"nodes_total": 2, "nodes_current": 1, "nodes_need_restart": 1}
    wait_for(lambda: rollout.items() <= api.get(f"sites/{site['id']}/rollout/").items(), "the rollout", seconds=60)

    on_n2 = f'requirements = Machine == "{pool.machine("n2")}"'
    pool.wait_until_running(pool.submit("alice", on_n2))
    page.goto(f"{server.url}/slots/pairs/")
    pool.submit("urgent", f"{on_n2}\n+IsHighPriorityJob = true")
    expect(page.get_by_text("Suspended for")).to_contain_text("by urgent@", timeout=60_000)
