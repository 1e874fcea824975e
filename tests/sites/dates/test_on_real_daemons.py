"""Dates on real daemons. No server runs while they pass, and no file is delivered."""

import re
import time
from dataclasses import replace

from sites.policy.pool import PoolPolicy
from sites.policy.site import SitePolicy, TierPolicy, WindowPolicy
from sites.render.blocks import block_section
from sites.render.node_file import render_site
from sites.render.pilots.forms import pool_forms
from sites.render.pool_files import render_negotiator
from sites.rules.block import Blocked
from tests.bench.pool import IDLE
from tests.bench.waiting import wait_for
from tests.sites.nodes.preflight.lab import Lab, on
from tests.sites.render.pilots.provisioners import PilotPool
from tests.sites.rules.policies import PREFERRED, PRODUCTION, RESTRICTED, assert_still_on_first_run
from tests.stored import add, later, read


def dated(tier, starts, ends, **fields):
    return SitePolicy("k", "A", windows=(WindowPolicy(1, int(starts), int(ends), tier),), **fields)


def test_windows_open_and_close_on_nodes_and_pilots_and_evict_nothing():
    with PilotPool(render_negotiator(PoolPolicy(early_preemption=True), 1), default_timers=True) as pool:
        starts = time.time() + 25
        ends = starts + 30
        closing, preferring = dated(RESTRICTED, starts, ends), dated(PREFERRED, starts, ends)
        opening = replace(dated(TierPolicy(), starts, ends), tier=RESTRICTED)
        pool.add_node("closing", render_site(closing, 1), "NUM_CPUS = 3", wait=False)
        pool.add_node("opening", render_site(opening, 1), wait=False)
        pool.add_node("preferring", render_site(preferring, 1), "NUM_CPUS = 1\nUPDATE_INTERVAL = 5", wait=False)
        pool.add_glideinwms("pilot", "A", file=pool_forms([(closing, 1)], 1, ["GLIDEIN_Site"])["pilots"])
        let_in = pool.submit("alice", on(pool, "opening"))
        pool.wait_until_running(
            *(residents := [pool.submit("alice", on(pool, n)) for n in ("closing", "preferring", "pilot")])
        )
        assert pool.status(let_in) == IDLE or time.time() > starts

        wait_for(lambda: time.time() > starts, "the start")
        kept_out = [pool.submit("bob", on(pool, node)) for node in ("closing", "pilot")]
        reserving = pool.submit("prod", on(pool, "preferring", PRODUCTION))
        pool.wait_until_running(let_in, pool.submit("prod", on(pool, "closing", PRODUCTION)))
        wait_for(
            lambda: pool.slots("preferring") and any("PreemptingOwner" in s for s in pool.slots("preferring")),
            "a claim",
        )
        assert {pool.status(job) for job in kept_out} == {IDLE} or time.time() > ends

        pool.wait_until_running(*kept_out)
        assert min(pool.job(job)["JobStartDate"] for job in kept_out) >= int(ends)
        assert pool.job(let_in)["JobStartDate"] >= int(starts)
        # By then the reserving has ended, which outlasts its window by a minute.
        wait_for(lambda: time.time() > ends + 72, "the startd to look again", seconds=90)
        assert_still_on_first_run(pool, *residents, let_in)
        assert pool.job(reserving)["NumJobStarts"] == 0


def test_a_start_or_end_in_the_instant_of_claiming_crashes_nothing(pool):
    """Each node's clock jumps across the edge as a slot is claimed, which no timing could hit as surely."""
    edge = int(time.time()) + 5000
    downtime = block_section([Blocked(edge + 10**7, starts=edge, drain=True)])
    files = {
        "starts": render_site(dated(RESTRICTED, edge, edge + 10**7), 1),
        "ends": render_site(replace(dated(TierPolicy(), edge - 10**7, edge), tier=RESTRICTED), 1),
        "down": render_site(SitePolicy("k", "A"), 1) + downtime,
    }
    jumping = '(time() + ifThenElse(MY.State =?= "Claimed", 10000, 0))'
    nodes = []
    for name, text in files.items():
        for layout, config in {"p": "", "s": "use FEATURE : StaticSlots"}.items():
            nodes.append(f"{name}-{layout}")
            pool.add_node(nodes[-1], re.sub(r"time\(\)(?= (>=|<) [0-9]{10})", jumping, text), config, wait=False)
    jobs = [pool.submit("alice", on(pool, node, "+MaxRuntime = 60")) for node in nodes]
    pool.wait_until_running(*jobs)
    assert_still_on_first_run(pool, *jobs)
    assert [pool.log(node, "MasterLog").count('process "/usr/sbin/condor_startd"') for node in nodes] == [1] * 6


def test_a_downtime_lets_a_short_job_start_and_keeps_a_long_one_waiting(api):
    with PilotPool() as pool:
        lab = Lab(pool, api)
        lab.add_sites({"n": {}})
        lab.publish("n")
        site = int(lab.route("n").rpartition("/")[2])
        add(api, "blocks", site=site, starts=later(1), minutes=60, reason="Power")
        lab.deliver("n")
        pool.add_glideinwms("file", "n", file=api.get("/api/v1/pilots/config/").text)
        pool.add_glideinwms("entry", "n", entry=lab.file("n", "glideinwms-entry"))
        pool.add_pyglidein_1("hook", "n", hook=lab.file("n", "pyglidein"))
        nodes = ("n", "file", "entry", "hook")
        long = [pool.submit("ana", on(pool, node, lines)) for node in nodes for lines in ("+MaxRuntime = 7000", "")]
        pool.wait_until_running(*(pool.submit("ben", on(pool, node, "+MaxRuntime = 600")) for node in nodes))
        pool.wait_for_negotiation()
        assert {pool.status(job) for job in long} == {IDLE}

        lab.poll()
        answers = read(api, "jobs")["results"]
        assert {job["verdict"] for job in answers} == {"waiting"} and "Power" in answers[0]["message"]
        assert lab.rollout("n")["counts"]["drifted"] == 0
