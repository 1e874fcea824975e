from poolpolicy import tasks
from tests.jobs.ads import jobs, pilot, slot
from tests.sites.services.nodes import config, negotiator, running
from tests.stored import add, change, publish, read, store_poll


def test_a_block_publishes_no_draft_and_why_idle_names_it(api, site):
    store_poll([slot("a")])
    change(api, f"sites/{site['id']}", tier="restricted")
    change(api, "pool", early_preemption=True)
    block = add(api, "blocks", machine="A", reason="bad disk", minutes=60)
    assert read(api, "pending")["count"] == 2
    assert "bad disk" not in config(api, site)

    store_poll([slot("a")], jobs(), negotiators=negotiator(api))
    [job] = read(api, "jobs")["results"]
    assert (job["verdict"], job["reason"], "bad disk" in job["message"]) == ("waiting", "blocked", True)
    assert api.delete(f"/api/v1/blocks/{block['id']}/").status_code == 204
    assert "Block" not in config(api, site)


def test_a_block_does_not_put_a_sites_pilots_behind(api, site):
    store_poll([running(site, pilot("a", 9000))])
    add(api, "blocks", site=site["id"], reason="upgrade", minutes=60)
    rollout = read(api, f"sites/{site['id']}/rollout")
    assert (rollout["revision"], rollout["nodes_current"]) == (2, 1)


def test_pausing_a_site_goes_by_its_published_name_and_stops_its_demand(api, site):
    change(api, f"sites/{site['id']}", name="Draft", hosts=["*"])
    add(api, "blocks", site=site["id"], reason="upgrade", minutes=60)
    text = api.get("/api/v1/pool/config/?for=negotiator").text
    assert ('"A"' in text, "Draft" in text, "regexp" in text) == (True, False, False)

    full = slot("a", cpus=0, TotalSlotCpus=8)
    store_poll([full], jobs(8), negotiators=negotiator(api))
    assert (read(api, "jobs")["results"][0]["reason"], read(api, "demand")["pilots"]) == ("blocked", 0)


def test_deleting_a_site_lifts_its_blocks(api):
    site = add(api, "sites", name="A")
    store_poll([slot("m1")])
    add(api, "blocks", machine="m1", reason="x", minutes=60)
    assert api.delete(f"/api/v1/sites/{site['id']}/").status_code == 204
    assert "m1" not in api.get("/api/v1/pool/config/?for=negotiator").text


def test_a_block_sends_out_no_pool_file_that_nobody_published(api, site, tmp_path):
    script = tmp_path / "job_submit.lua"
    script.write_text("-- the cluster's own\n")
    slurm, negotiator = (
        f"targets/{add(api, 'targets', site=None, path=str(tmp_path), reconfig=False, **{'for': file})['id']}"
        for file in ("slurm", "negotiator")
    )
    for _ in range(2):
        add(api, "blocks", site=site["id"], reason="upgrade", minutes=60)
        tasks.sweep()
    states = [read(api, route)["delivery"]["state"] for route in (slurm, negotiator)]
    assert (states, script.read_text()) == (["nothing published", "delivered"], "-- the cluster's own\n")

    script.unlink()
    add(api, "pool/publish", reason="x")
    tasks.sweep()
    assert "PoolPolicy" in script.read_text()


def test_a_pause_covers_its_sites_new_name_and_its_old_one(api, site):
    add(api, "blocks", site=site["id"], reason="upgrade", minutes=60)
    change(api, f"sites/{site['id']}", name="B")
    change(api, "pool", early_preemption=True)
    publish(api, site)
    negotiator = api.get("/api/v1/pool/config/?for=negotiator").text
    assert ('"A"' in negotiator, '"B"' in negotiator, "PREEMPTION" in negotiator) == (True, True, False)


def test_a_block_does_not_hide_a_node_that_is_gone(api, site):
    store_poll([slot("a"), slot("b")])
    publish(api, site)
    store_poll([slot("a")])
    add(api, "blocks", machine="a", reason="x", minutes=60)
    assert read(api, f"sites/{site['id']}/rollout")["counts"]["gone"] == 1


def test_a_block_moves_with_its_machine_and_is_lifted_there_too(api, site):
    store_poll([running(site, slot("wn7")) | {"GLIDEIN_Site": "undefined"}])
    block = add(api, "blocks", machine="wn7", reason="x", minutes=60)
    other = add(api, "sites", name="B", hosts=["wn7"])
    publish(api, other)
    assert "wn7" in config(api, other)
    api.delete(f"/api/v1/blocks/{block['id']}/")
    assert "wn7" not in config(api, other)


def test_a_site_is_paused_and_a_user_banned_before_anything_has_been_published(api):
    add(api, "blocks", site=add(api, "sites", name="A")["id"], reason="x", minutes=5)
    add(api, "blocks", user="mallory", reason="x", minutes=5)
    text = api.get("/api/v1/pool/config/?for=negotiator").text
    assert ('"A"' in text, '"mallory"' in text) == (True, True)
