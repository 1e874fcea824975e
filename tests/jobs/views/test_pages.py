"""Why-idle in a real browser, with verdicts checked against a real negotiator."""

from playwright.sync_api import expect

from tests.bench.waiting import wait_for

IDLE = 1


def test_jobs_called_matches_start_and_those_called_never_do_not(pool, server, page):
    pool.add_node("n1", config='NUM_CPUS = 4\nMEMORY = 3072\nSTART = TARGET.Owner != "bob"')
    with pool.frozen("cm", "negotiator"):
        expected = {
            pool.submit("alice"): "matches",
            pool.submit("alice", "request_cpus = 2\nrequirements = TARGET.Memory > 100"): "matches",
            pool.submit("bob"): "never",
            (large := pool.submit("alice", "request_memory = 4GB")): "never",
            pool.submit("alice", "requirements = TARGET.DetectedMemmory"): "never",
        }
        wait_for(lambda: server.api().get("jobs/")["count"] == len(expected), "the poll", seconds=60)
        assert {job["job_id"]: job["verdict"] for job in server.api().get("jobs/")["results"]} == expected
    pool.wait_until_running(*(job for job, verdict in expected.items() if verdict == "matches"))
    pool.wait_for_negotiation()
    assert {pool.status(job) for job, verdict in expected.items() if verdict == "never"} == {IDLE}

    server.sign_in(page, "viewer")
    page.goto(f"{server.url}/jobs/")
    expect(page.get_by_text("did you mean DetectedMemory?")).to_be_visible()
    page.get_by_label("Job id").fill(large)
    expect(page.get_by_text("did you mean")).to_have_count(0)
    page.get_by_role("link", name=large).first.click()
    expect(page.get_by_role("listitem")).to_contain_text("Lower request_memory to 3 GB")

    page.goto(f"{server.url}/jobs/try/")
    page.get_by_label("User").fill("bob")
    page.get_by_label("Memory").fill("1 gb")
    page.get_by_role("button", name="Would it run?").click()
    expect(page.locator(".verdict")).to_contain_text('TARGET.Owner != "bob"')

    page.goto(f"{server.url}/slots/")
    page.get_by_role("link", name="slot1", exact=True).click()
    expect(page.locator(".verdict")).to_contain_text("stranded")


def test_usable_cores_are_those_that_get_filled_where_start_reads_what_is_left(pool, server):
    pool.add_node("n1", config='NUM_CPUS = 8\nMEMORY = 8000\nSTART = MY.SlotType == "Dynamic" || MY.Cpus > 5')
    with pool.frozen("cm", "negotiator"):
        queue = [pool.submit("alice") for _ in range(6)]
        wait_for(lambda: server.api().get("jobs/")["count"] == len(queue), "the poll", seconds=60)
        capacity = server.api().get("capacity/")
    assert (capacity["usable_cores"], capacity["stranded"]["policy"], capacity["unplaced_jobs"]) == (3, 5, 3)
    wait_for(lambda: [pool.status(job) for job in queue].count(IDLE) == 3, "three jobs to start")
    pool.wait_for_negotiation()
    assert [pool.status(job) for job in queue].count(IDLE) == 3
