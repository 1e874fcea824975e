import os
import subprocess
import sys
import time
from pathlib import Path

from tests.bench.waiting import wait_for
from tests.jobs.ads import jobs, pilot, slot
from tests.sites.render.pilots.provisioners import PilotPool
from tests.stored import add, publish, read, store_poll

CONSUMER = Path(__file__).parents[3] / "examples/request_pilots.py"
DAY = 86400


def test_idle_cores_that_nobody_can_use_do_not_hide_the_demand(api):
    now = int(time.time())
    pool = [pilot(f"old{n}", 300, DAY, now, memory=32768) for n in range(200)]
    pool += [
        pilot(f"full{n}", DAY, 60, now, cpus=6, memory=1000, TotalSlotCpus=8, TotalSlotMemory=32768) for n in range(200)
    ]
    queue = [job for n in range(4) for job in jobs(8000, (4096, 4096, 5120, 6144)[n], cluster=n + 1)]
    store_poll(pool, queue)
    view = add(api, "views", name="all")

    feed = read(api, f"views/{view['id']}/demand")
    assert read(api, "capacity")["idle_cores"] == 2800
    assert (feed["usable_cores"], feed["unplaced_jobs"], feed["complete"]) == (0, 32000, True)
    assert {request["memory_mb"]: request["jobs"] for request in feed["requests"]} == {
        4096: 16000,
        5120: 8000,
        6144: 8000,
    }
    assert feed["sites"] == [{"site": "A", "jobs": 32000, "pilots": 4934}]  # 16000 / 8 + 8000 / 6 + 8000 / 5


def test_real_pilots_that_are_retiring_or_out_of_memory_leave_a_real_queue_asking_for_more(make_server):
    def pilot_config(retires_in):
        retire = int(time.time()) + retires_in
        return (
            f"NUM_CPUS = 8\nMEMORY = 16384\nGLIDEIN_ToRetire = {retire}\nGLIDEIN_ToDie = {retire + 600}\n"
            "STARTD_ATTRS = $(STARTD_ATTRS) GLIDEIN_ToRetire GLIDEIN_ToDie\n"
            "START = ($(START)) && time() < GLIDEIN_ToRetire"
        )

    with PilotPool("MAX_JOBS_RUNNING = 50000") as pool:
        pool.add_glideinwms("old", "Lake", config=pilot_config(-60))
        pool.add_pyglidein_2("full", "Lake", config=pilot_config(DAY))
        pool.wait_for_node("old")
        pool.wait_until_running(pool.submit("alice", "request_memory = 14GB"))
        for memory in ("4GB", "4GB", "5GB", "6GB"):
            pool.submit("bob", f"request_memory = {memory}", count=8000)
        patient = {"POOLPOLICY_POLL_SECONDS": "600", "POOLPOLICY_DAEMON_TIMEOUT_SECONDS": "120"}
        api = make_server("--collector", pool.address, env=patient).api()
        wait_for(lambda: api.get("demand/")["complete"], "the poll", seconds=180, interval=1)

        feed, capacity = api.get("demand/"), api.get("capacity/")
        assert (feed["usable_cores"], feed["unplaced_jobs"]) == (0, 32000)
        assert feed["sites"] == [{"site": "Lake", "jobs": 32000, "pilots": 10667}]  # 16000 / 4 + 8000 / 3 + 8000 / 2
        assert (capacity["stranded"]["retiring"], capacity["stranded"]["memory"]) == (8, 7)


def test_no_pilot_is_asked_for_where_a_new_one_would_refuse_the_job_or_die_first(api):
    now, busy = int(time.time()), {"cpus": 0, "TotalSlotCpus": 8}
    publish(api, add(api, "sites", name="Closed", tier="restricted"))
    pool = [
        pilot(name, hours * 3600, 60, now, site=name, **busy)
        for name, hours in (("Closed", 48), ("Long", 48), ("Short", 2))
    ]
    store_poll(pool, jobs(9, MaxRuntime=DAY) + jobs(2, 99000, cluster=2))
    feed = read(api, "demand")
    assert (feed["sites"], feed["jobs_without_site"]) == ([{"site": "Long", "jobs": 9, "pilots": 2}], 2)


def test_one_job_that_fits_many_sites_calls_for_one_pilot(api):
    store_poll([slot(f"m{n}", cpus=0, TotalSlotCpus=8, site=f"S{n}") for n in range(5)], jobs())
    assert read(api, "demand")["pilots"] == 1


def test_the_example_consumer_starts_what_is_missing_and_nothing_on_an_old_feed(make_server):
    server = make_server("--demo", env={"POOLPOLICY_POLL_SECONDS": "600"})
    wait_for(lambda: server.api().get("demand/")["complete"], "the poll")

    def started(*options):
        command = [
            sys.executable,
            CONSUMER,
            f"{server.url}/api/v1/demand/",
            "Northfield",
            *options,
            "--",
            "echo",
            "pilot",
        ]
        result = subprocess.run(command, env=os.environ | {"POOLPOLICY_TOKEN": server.api().token}, capture_output=True)
        return result.returncode, result.stdout.count(b"pilot")

    assert started("--queued", "2", "--most", "5") == (0, 3)
    assert started("--queued", "0", "--max-age", "0") == (1, 0)
