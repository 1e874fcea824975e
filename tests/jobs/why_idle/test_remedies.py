"""Jobs that are idle for every reason, on real daemons. Each remedy is followed as written, and the job must run."""

import os
import random
import re
import time

from tests.bench.pool import HELD, IDLE, INVALIDATE
from tests.bench.waiting import wait_for
from tests.jobs.why_idle.submit_files import followed, remedies_in, text_of
from tests.sites.nodes.preflight.lab import Lab
from tests.stored import add, read

SEED = int(os.environ.get("POOLPOLICY_TEST_SEED", 15))
BRIEF = {"arguments": "0"}
STATIC = "NUM_CPUS = {0}\nSLOT_TYPE_1 = cpus=1\nSLOT_TYPE_1_PARTITIONABLE = false\nNUM_SLOTS_TYPE_1 = {0}"


def advertising(**attributes):
    return "".join(f"{name} = {value}\nSTARTD_ATTRS = $(STARTD_ATTRS) {name}\n" for name, value in attributes.items())


# The bench's nodes do not ask their starter what it can do.
ABLE = advertising(HasFileTransfer="true", HasJobDeferral="true")


def at(node, *clauses, **commands):
    return {"requirements": [f'Machine == "{node}.bench.test"', *clauses], **commands}


def answers(lab):
    lab.poll()
    return {
        (job["schedd"].partition(".")[0], job["job_id"]): job for job in read(lab.api, "jobs", limit=1000)["results"]
    }


def wait_until_done(pool, jobs):
    """`jobs` has a description of each by its schedd and id. A job that is done has left the queue."""

    def left():
        queued = {(s, f"{job['ClusterId']}.{job['ProcId']}") for s in {s for s, _ in jobs} for job in pool.jobs(s)}
        return {job: jobs[job] for job in queued & jobs.keys()}

    deadline = time.monotonic() + 120
    while (remaining := left()) and time.monotonic() < deadline:
        time.sleep(1)
    assert not remaining


def start(pool, nodes):
    for name, options in nodes.items():
        pool.add_node(name, wait=False, **options)
    for name in nodes:
        pool.wait_for_node(name)


def test_every_remedy_for_a_job_that_can_never_run_lets_it_run(make_pool, api):
    rng, now = random.Random(SEED), int(time.time())
    pool = make_pool("UNUSED_CLAIM_TIMEOUT = 3")
    lab, memory = Lab(pool, api), rng.randrange(2100, 3000)
    plain = f"NUM_CPUS = 4\nMEMORY = {memory}\nMACHINE_RESOURCE_ioslot = 2\nFILESYSTEM_DOMAIN = far\n"
    picky = (
        f"MEMORY = {memory}\nCONSUMPTION_POLICY = true\nCONSUMPTION_MEMORY = quantize(target.RequestMemory, {{1024}})\n"
    )
    life = advertising(GLIDEIN_ToDie=now + 7200, GLIDEIN_ToRetire=now + 7000)
    # A node that differs from the first takes only jobs that name it, so that no remedy works by the luck of another.
    named = 'START = TARGET.Node =?= "{}" && {}\n'.format
    start(
        pool,
        {
            "plain": {"config": plain + ABLE + advertising(Rack='"north"')},
            "picky": {"config": picky + named("picky", 'TARGET.Project =?= "ice" && TARGET.RequestCpus <= 1')},
            "gpu": {
                "gpus": ["Capability=7.5; GlobalMemoryMb=8000", "Capability=6.1; GlobalMemoryMb=4000"],
                "config": named("gpu", "true"),
            },
            "pilot": {"config": life + named("pilot", "time() + TARGET.MaxRuntime < GLIDEIN_ToDie")},
            "mpi": {"config": advertising(DedicatedScheduler='"DedicatedScheduler@cm.bench.test"') + STATIC.format(2)},
            "odd": {"config": "OPSYS = FREEBSD\n" + named("odd", "true")},
        },
    )
    picked = {"+Node": '"picky"', "+Project": '"ice"'}
    gpu = {"+Node": '"gpu"', "request_gpus": "1"}
    cases = [
        ("memory", at("plain", request_memory=rng.randrange(5000, 9000))),
        ("memory", at("picky", request_memory=memory - 1, **picked)),
        ("disk", at("plain", request_disk=f"{rng.randrange(500, 900)} TB")),
        ("cpus", at("plain", request_cpus=rng.randrange(5, 64))),
        ("memory", at("plain", request_cpus=rng.randrange(5, 64), request_memory="64 GB")),
        ("resource", at("plain", request_ioslot=rng.randrange(3, 9))),
        ("resource", at("plain", request_fpga=1)),
        ("gpus", at("plain", request_gpus=1)),
        ("gpus", at("gpu", **gpu | {"request_gpus": 3})),
        ("gpus", at("gpu", gpus_minimum_capability="8.0", gpus_minimum_memory="16 GB", **gpu)),
        ("gpus", at("gpu", require_gpus=["DriverVersion > 99", "Capability > 7"], **gpu | {"request_gpus": 2})),
        ("lifetime", at("pilot", **{"+Node": '"pilot"', "+MaxRuntime": rng.randrange(8000, 90000)})),
        ("lifetime", at("pilot", **{"+Node": '"pilot"'})),
        ("policy", at("picky", **picked | {"+Project": '"fire"'})),
        ("policy", at("picky", request_cpus=2, **picked)),
        ("requirements", at("plain", 'TARGET.Rack == "south"')),
        ("requirements", at("plain", "InputsReady", **{"+InputsReady": "false"})),
        ("requirements", at("plain", should_transfer_files="NO")),
        (
            "requirements",
            at("plain", should_transfer_files="YES", transfer_input_files="pelican://origin.bench.test/a"),
        ),
        ("requirements", at("plain", container_image="docker://tool")),
        ("requirements", at("odd", **{"+Node": '"odd"'})),
        ("deferred", at("plain", deferral_time=now - 600)),
        ("parallel", at("mpi", universe="parallel", machine_count=rng.randrange(3, 9))),
        ("scheduler_universe", {"universe": "scheduler", "request_gpus": 1}),
        ("local_universe", {"universe": "local", "request_memory": "900 TB"}),
    ]
    rng.shuffle(cases)
    submitted = {pool.submit("ana", text_of(commands)): (reason, commands) for reason, commands in cases}

    found, remedied = answers(lab), {}
    for job_id, (reason, commands) in submitted.items():
        job = found["cm", job_id]
        assert (job["verdict"], job["reason"]) == ("no_slot_needed" if "universe" in reason else "never", reason), job[
            "message"
        ]
        for remedy in remedies_in(job["message"]):
            remedied["cm", pool.submit("ben", text_of(followed(commands, remedy) | BRIEF))] = job["message"]

    wait_until_done(pool, remedied)
    assert {(job["JobStatus"], job.get("NumShadowStarts", 0)) for job in pool.jobs()} == {(IDLE, 0)}
    assert len(pool.jobs()) == len(cases)


CENTRAL_MANAGER = """
GROUP_NAMES = group_a
GROUP_QUOTA_group_a = 1
DB_LIMIT = 1
SYSTEM_ON_VACATE_COOL_DOWN = ifThenElse(Cool =?= true, Opens - time(), 0)
START_LOCAL_UNIVERSE = TotalLocalJobsRunning < 1
"""


def test_every_job_that_waits_runs_once_its_cause_has_passed(make_pool, api, tmp_path):
    pool = make_pool(CENTRAL_MANAGER)
    pool.add_schedd("small", "MAX_JOBS_RUNNING = 1")
    many, io = {"config": ABLE + STATIC.format(10)}, {"config": "NUM_CPUS = 4\nMACHINE_RESOURCE_ioslot = 1"}
    start(pool, {"many": many, "one": {"config": STATIC.format(1)}, "io": io, "drained": {}})
    lab, [sample] = Lab(pool, api), pool.slots("drained")
    opens = int(time.time()) + 60
    # A static slot has no keyboard, and counts from 20 minutes before its startd began.
    desk = f"{STATIC.format(1)}\nSLOTS_CONNECTED_TO_KEYBOARD = 0\nSTART = KeyboardIdle > 1260"
    start(pool, {"night": {"config": f"START = time() >= {opens}"}, "desk": {"config": desk}})
    pilot = (
        advertising(GLIDEIN_ToRetire=opens - 59, GLIDEIN_ToDie=opens + 600, Kind='"old"')
        + "START = time() < GLIDEIN_ToRetire"
    )
    gone = advertising(GLIDEIN_Site='"Far"')
    start(
        pool,
        {
            "old": {"config": pilot},
            "far": {"config": gone},
            "owned": {"config": f'{STATIC.format(1)}\nIS_OWNER = time() < {opens}\nSTART = State != "Owner"'},
        },
    )
    lab.poll()
    pool.kill_host("far")
    pool.run("condor_advertise", "INVALIDATE_STARTD_ADS", "-", stdin=INVALIDATE.format(pool.machine("far")))
    sleeper = pool.run("condor_status", "-long", pool.machine("drained")).stdout.replace("drained.", "asleep.")
    pool.run("condor_advertise", "UPDATE_STARTD_AD", "-", stdin=f"{sleeper.strip()}\nOffline = true\n")
    pool.run("condor_drain", "-reason", "new disk", pool.machine("drained"))
    pool.run("condor_userprio", "-setceil", "cy@bench.test", "1")

    # Each of these has a twin that runs, and so stands in its way.
    twins = [
        ("waiting", "busy", "ana", "cm", at("one"), ""),
        ("waiting", "resource", "ana", "cm", at("io", request_ioslot=1), "ioslot"),
        ("waiting", "memory", "ana", "cm", at("io", request_memory=3000), "3000 MB"),
        (
            "matches",
            "group_quota",
            "ben",
            "cm",
            at("many", accounting_group="group_a"),
            "uses 1 core of its quota of 1",
        ),
        ("matches", "ceiling", "cy", "cm", at("many"), "ceiling of 1"),
        (
            "matches",
            "concurrency_limit",
            "dee",
            "cm",
            at("many", concurrency_limits="DB"),
            "hold 1 of the concurrency limit db",
        ),
        ("matches", "schedd_limit", "eve", "small", at("many"), "MAX_JOBS_RUNNING is 1"),
        ("no_slot_needed", "local_universe", "ana", "cm", {"universe": "local"}, "START_LOCAL_UNIVERSE"),
    ]
    if not sample["CondorVersion"].startswith("$CondorVersion: 23"):
        pool.run("condor_qusers", "-add", "fay")
        pool.run("condor_qusers", "-edit", "fay", "MaxJobsRunning=1")
        twins.append(("matches", "schedd_limit", "fay", "cm", at("many"), "may run 1 there"))
    running = [
        (schedd, pool.submit(user, text_of(commands), schedd=schedd)) for _, _, user, schedd, commands, _ in twins
    ]
    cooling = pool.submit("ana", text_of(at("many", **{"+Cool": "true", "+Opens": opens})))
    loop = {"executable": "/bin/false", "on_exit_remove": f"time() >= {opens}"}
    looping = pool.submit("ana", text_of(at("many", f"NumJobStarts < 2 || time() >= {opens}", **loop)))
    for schedd, job_id in [*running, ("cm", cooling)]:
        pool.wait_for_status(job_id, 2, schedd)
    pool.wait_until_running(cooling)
    pool.run("condor_vacate_job", cooling)
    pool.wait_for_status(cooling, IDLE)
    pool.run("condor_qedit", cooling, "Args", '"0"')

    absent = pool.folder / "input"
    others = [
        ("waiting", "clock", "ana", "cm", at("night"), time.strftime("%H:%M UTC", time.gmtime(opens))),
        ("waiting", "retiring", "ana", "cm", {"requirements": ['Kind == "old"']}, ""),
        ("waiting", "no_pilots", "ana", "cm", {"requirements": ['GLIDEIN_Site == "Far"']}, "Far"),
        ("waiting", "unavailable", "ana", "cm", at("owned"), "Owner"),
        ("waiting", "load", "ana", "cm", at("desk"), "KeyboardIdle"),
        (
            "waiting",
            "deferred",
            "ana",
            "cm",
            at("many", deferral_time=opens, deferral_prep_time=0, deferral_window=600),
            "",
        ),
        ("waiting", "draining", "ana", "cm", at("drained"), "new disk"),
        ("waiting", "offline", "ana", "cm", at("asleep"), ""),
        ("held", "held", "ana", "cm", at("many", hold="true"), "`condor_release`"),
        (
            "held",
            "held",
            "ana",
            "cm",
            at("many", should_transfer_files="YES", transfer_input_files=absent),
            "transfer_input_files",
        ),
    ]
    expected = {
        (schedd, pool.submit(user, text_of(commands | BRIEF), schedd=schedd)): (verdict, reason, words)
        for verdict, reason, user, schedd, commands, words in twins + others
    }
    pool.wait_for_status(list(expected)[-1][1], HELD)
    expected["cm", cooling] = ("matches", "cool_down", time.strftime("%H:%M UTC", time.gmtime(opens)))
    expected["cm", looping] = ("waiting", "restart_loop", "started 2 times, and last ended with exit code 1")
    wait_for(lambda: (job := pool.job(looping))["NumJobStarts"] == 2 and job["JobStatus"] == IDLE, "two starts")
    pool.wait_for_negotiation(1)

    found = answers(lab)
    assert time.time() < opens, "The machine was too slow to set this up."
    for key, (verdict, reason, words) in expected.items():
        assert (found[key]["verdict"], found[key]["reason"], words in found[key]["message"]) == (
            verdict,
            reason,
            True,
        ), found[key]
    capacity = read(api, "capacity")
    assert (capacity["usable_cores"], capacity["limited_jobs"]) == (
        0,
        sum(v == "matches" for v, _, _ in expected.values()),
    )
    assert capacity["stranded"]["limit"] > 0

    for schedd, job_id in running:
        pool.run("condor_rm", job_id, host=schedd)
    pool.run("condor_drain", "-cancel", pool.machine("drained"))
    start(pool, {"asleep": {}, "new": {"config": gone + advertising(Kind='"old"')}})
    absent.touch(0o644)
    # A schedd looks at a job that has cooled down only once its queue changes.
    time.sleep(max(opens + 2 - time.time(), 0))
    pool.run("condor_release", "-all")
    wait_until_done(pool, {key: found[key]["message"] for key in expected})


def test_the_remedies_for_our_own_rules_work_and_previews_agree_with_the_daemons(make_pool, api):
    pool = make_pool()
    lab = Lab(pool, api)
    own_start = {"config": 'START = TARGET.Owner =!= "cy"'}
    lab.add_sites({"tier": {}, "listed": own_start, "paired": {"config": "NUM_CPUS = 1"}, "io": {}})
    lab.publish("tier", tier="restricted")
    lab.publish("listed", allowed_users=["ben", "cy"])
    lab.publish("paired", layout="suspendable", high_priority_users=["ben"], denied_users=["cy"])
    lab.publish("io", layout="partitionable", resource_slots="ioslot,1,64,static", denied_users=["cy"])
    lab.deliver(*lab.sites)
    pool.restart_startd("paired", "io")
    pool.wait_until_running(
        *(held := [pool.submit("dee", text_of(each)) for each in (at("paired"), at("io", request_ioslot=1))])
    )
    lab.poll()
    block = add(api, "blocks", machine=pool.machine("tier"), minutes=60, reason="A test")
    lab.deliver("tier")

    urgent = at("paired", **{"+IsHighPriorityJob": "true"})
    cases = {"unmarked": ("ana", at("tier")), "unlisted": ("ana", at("listed")), "not urgent": ("ana", urgent)}
    cases |= {
        "refused": ("cy", {}),
        "io": ("ana", at("io", request_ioslot=1)),
        "blocked": ("ana", at("tier", **{"+IsProduction": "true"})),
    }
    ids = {name: pool.submit(user, text_of(commands | BRIEF)) for name, (user, commands) in cases.items()}
    all_found = answers(lab)
    found = {name: all_found["cm", job_id] for name, job_id in ids.items()}

    assert (found["io"]["verdict"], "ioslot" in found["io"]["message"]) == ("waiting", True)
    assert found["blocked"]["message"].startswith(f"Machine {pool.machine('tier')} is blocked by")
    assert re.match(
        r"At listed, the nodes' own START refuses it, by `TARGET.Owner =!= \"cy\"`", found["refused"]["message"]
    )
    assert "Ask for access to listed" in found["unlisted"]["message"]
    assert "not on `high_priority_users`. Ask a coordinator to add the user" in found["not urgent"]["message"]

    assert lab.preview("io", resource_slots="")["jobs_lost"] == 1
    preview = lab.preview("tier", denied_users=["ana"])
    assert (preview["jobs_lost"], preview["usable_cores_before"], preview["usable_cores_after"]) == (1, 0, 0)
    lab.publish("io")
    lab.publish("tier")
    lab.publish("listed", allowed_users=["ana", "ben", "cy"])
    lab.publish("paired", high_priority_users=["ana", "ben"])
    assert api.delete(f"/api/v1/blocks/{block['id']}/").status_code == 204
    lab.deliver(*lab.sites)
    pool.remove(ids["io"], held[1])
    pool.restart_startd("io")
    ids["io"] = pool.submit("ana", text_of(cases["io"][1]))
    marked = pool.submit("eve", text_of(followed(at("tier"), remedies_in(found["unmarked"]["message"])[0]) | BRIEF))

    wait_until_done(pool, {("cm", job_id): "" for job_id in (marked, ids["unlisted"], ids["not urgent"])})
    after = answers(lab)
    assert {after["cm", ids[name]]["verdict"] for name in ("io", "blocked", "refused", "unmarked")} == {"never"}
