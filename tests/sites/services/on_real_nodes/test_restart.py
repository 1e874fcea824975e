"""A peaceful restart gives a node its new slots, and kills no job."""

from playwright.sync_api import expect

from tests.bench.pool import IDLE
from tests.bench.waiting import wait_for
from tests.sites.rules.policies import assert_still_on_first_run

QUICK_TO_RETURN = "MASTER_BACKOFF_CONSTANT = 1"


def job_that_ends_on(signal_file):
    return f"executable = /bin/sh\narguments = \"-c 'until test -e {signal_file}; do sleep 0.2; done'\""


def wait_for_restart(site, state, detail=""):
    def latest():
        [restart] = site.api.get(f"{site.route}restarts/")["results"]
        return restart["state"] == state and detail in restart["detail"] and restart

    return wait_for(latest, f"the restart to be {state}")


def assert_ran_once_to_its_end(pool, job_id):
    [job] = wait_for(lambda: pool.ads("condor_history", job_id), f"job {job_id} to end")
    assert (job["JobStatus"], job["ExitCode"], job["NumShadowStarts"]) == (4, 0, 1)


def test_a_new_layout_needs_a_restart_until_the_slots_have_changed_and_the_job_survives(pool, server, make_site, page):
    site = make_site("lake", f"{QUICK_TO_RETURN}\nDAEMON_LIST = MASTER, STARTD, SCHEDD")
    end = pool.folder / "end-lake"
    running = site.run("alice", job_that_ends_on(end))
    neighbours = [pool.pid("lake", daemon) for daemon in ("master", "schedd")]
    site.api.patch(site.route, layout="static")
    assert site.api.get(f"{site.route}preview/")["needs_restart"]
    site.apply("publish")
    wait_for(lambda: site.rollout()["nodes_need_restart"] == 1, "the node to need a restart")

    server.sign_in(page, "coordinator")
    page.goto(f"{server.url}/{site.route}rollout/")
    page.get_by_label("Reason for the restart").fill("One slot for each core")
    page.get_by_role("button", name="Restart peacefully").click()
    row = page.locator("#restarts").get_by_role("row").filter(has_text=site.machine)
    expect(row).to_contain_text("finishing jobs", timeout=90_000)
    page.goto("about:blank")

    wait_for(lambda: "Retiring" in site.advertised("Activity"), "the job to be retiring")
    # A publish while the node waits must not cut the wait short.
    site.publish(denied_users=["mallory"])
    pool.wait_for_negotiation()
    assert_still_on_first_run(pool, running)
    assert site.advertised("SlotType") == {"Partitionable", "Dynamic"}
    wait_for(lambda: site.rollout()["nodes_need_restart"] == 1, "the node still to need a restart")
    assert site.rollout()["nodes"][0]["state"] == "restarting"

    end.touch()
    states = set()
    wait_for(lambda: states.add(site.rollout()["nodes"][0]["state"]) or "current" in states, "the node to be current")
    assert states == {"restarting", "current"}
    assert_ran_once_to_its_end(pool, running)
    assert [slot["SlotType"] for slot in pool.slots("lake")] == ["Static", "Static"]
    wait_for_restart(site, "restarted")
    assert [pool.pid("lake", daemon) for daemon in ("master", "schedd")] == neighbours
    pool.run("condor_off", "-fast", "-schedd", host="lake")


def test_a_restart_waits_for_a_job_that_a_peaceful_shutdown_would_evict(pool, make_site):
    site = make_site("hill", QUICK_TO_RETURN)
    end = pool.folder / "end-hill"
    waiver = site.run("alice", f"nice_user = true\n{job_that_ends_on(end)}")
    startd = pool.pid("hill", "startd")
    site.wait_for_master()

    site.api.post(f"{site.route}restart/", nodes=[site.machine], reason="New kernel module")
    wait_for_restart(site, "pending", f"Job {waiver} ")
    assert_still_on_first_run(pool, waiver)

    end.touch()
    assert_ran_once_to_its_end(pool, waiver)
    wait_for_restart(site, "restarted")
    assert pool.pid("hill", "startd") not in (startd, None)


def test_a_startd_that_denies_us_is_left_alone_and_the_error_names_the_permission(pool, make_site):
    site = make_site("fort", "STARTD.DENY_ADMINISTRATOR = *")
    running = site.run("alice")
    site.wait_for_master()

    site.api.post(f"{site.route}restart/", nodes=[site.machine], reason="New slots")

    wait_for_restart(site, "failed", "ALLOW_ADMINISTRATOR")
    assert_still_on_first_run(pool, running)
    assert "Retiring" not in site.advertised("Activity")


def test_the_machine_is_blocked_first_so_a_stream_of_nice_jobs_is_not_evicted_and_does_not_put_it_off(pool, make_site):
    site = make_site("dale", QUICK_TO_RETURN)
    site.publish(denied_users=["mallory"])
    startd = pool.pid("dale", "startd")

    site.api.post(f"{site.route}restart/", nodes=[site.machine], reason="New kernel module")
    assert [block["machine"] for block in site.api.get("blocks/")["results"]] == [site.machine]
    lines = f'nice_user = true\narguments = 3\nrequirements = Machine == "{site.machine}"'
    cluster = pool.submit("alice", lines, count=200).partition(".")[0]

    wait_for_restart(site, "restarted")
    assert pool.pid("dale", "startd") not in (startd, None)
    wait_for(lambda: not site.api.get("blocks/")["count"], "the block to be lifted")
    wait_for(lambda: "Busy" in site.advertised("Activity"), "the stream to go on")
    jobs = pool.ads("condor_q", cluster) + pool.ads("condor_history", cluster)
    # An evicted job is idle after one start, or has started again.
    assert [job for job in jobs if job["NumJobStarts"] > (job["JobStatus"] != IDLE)] == []
