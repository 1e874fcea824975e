"""The schedd's file, on real schedds."""

import itertools
import os
import random
import re
from dataclasses import replace

import pytest

from poolpolicy.core.condor.config.check import ConfigError
from sites.policy.pool import PoolPolicy, QosPolicy
from sites.policy.who import Who
from sites.qos.verdict import judge
from sites.render.pool_files import checked_schedd_macros, render_schedd
from tests.bench.condor_config import DOMAIN
from tests.bench.pool import COMPLETED, HELD, RUNNING, SLEEP_JOB
from tests.bench.waiting import wait_for
from tests.checked import check_config
from tests.sites.qos.table import sample_pool, truth_rows

FULL = os.environ.get("POOLPOLICY_TEST_FULL") == "1"
ROWS = [row for row in truth_rows() if row["user"]]
REVISIONS = itertools.count(1)
PARKED = "hold = true\n"

# A strict DAGMan refuses to keep its log under /tmp.
OWN_CONFIG = """
PERIODIC_EXPR_INTERVAL = 1
DAGMAN_USER_LOG_SCAN_INTERVAL = 1
DAGMAN_USE_STRICT = 0
JOB_TRANSFORM_NAMES = Own
JOB_TRANSFORM_Own @=end
  REQUIREMENTS Campaign =?= "long"
  SET MaxRuntime 200000
@end
SUBMIT_REQUIREMENT_NAMES = Own
SUBMIT_REQUIREMENT_Own = Campaign =!= "over"
SUBMIT_REQUIREMENT_Own_REASON = "That campaign is over."
SYSTEM_PERIODIC_HOLD_NAMES = Own
SYSTEM_PERIODIC_HOLD_Own = Campaign =?= "paused"
PROTECTED_JOB_ATTRS = Campaign
IMMUTABLE_JOB_ATTRS = Budget
"""


@pytest.fixture(scope="module")
def shared_pool(make_module_pool):
    pool = make_module_pool(OWN_CONFIG)
    pool.add_node("n1", config="NUM_CPUS = 8")
    return pool


@pytest.fixture
def pool(shared_pool):
    yield shared_pool
    shared_pool.remove()


def check(text, policy):
    check_config(text, expressions=checked_schedd_macros(policy))


def publish(pool, policy, after=""):
    revision = next(REVISIONS)
    pool.write_policy("cm", render_schedd(policy, revision) + after)
    pool.reconfig("cm")
    ask = ("condor_config_val", "-schedd", "PoolPolicyRevisionOfSchedd")
    wait_for(lambda: pool.run(*ask, check=False).stdout.strip() == str(revision), "the schedd to read the file")


def values_of(row):
    seconds = "undefined" if row["minutes"] is None else row["minutes"] * 60
    qos = f'"{row["qos"]}"' if row["qos"] else "undefined"
    return f"{int(row['gpu'])} {seconds} {qos}"


def lines_of(row):
    gpus, seconds, qos = values_of(row).split()
    return f"{PARKED}request_gpus = {gpus}\n+MaxRuntime = {seconds}\n+QoS = {qos}\n"


def refusal(pool, user, lines):
    result = pool.try_submit(user, PARKED + lines)
    assert result.returncode != 0, "The job was accepted."
    return result.stderr


def queued(pool, user, lines):
    return pool.job(pool.submit(user, PARKED + lines))


def edit(pool, user, job, attribute, value):
    return pool.run("condor_qedit", job, attribute, value, user=user, check=False).returncode == 0


def seeded_sample():
    """As many rows of each outcome."""
    outcomes = dict.fromkeys(row["reason"] for row in ROWS)
    draw = random.Random(7)
    return [row for reason in outcomes for row in draw.sample([r for r in ROWS if r["reason"] == reason], 8)]


@pytest.mark.timeout(1800)
def test_submit_accepts_and_refuses_as_the_truth_table_does_in_the_words_of_the_check(pool):
    policy, expected_classes = sample_pool(), {}
    publish(pool, policy)

    for row in ROWS if FULL else seeded_sample():
        result = pool.try_submit(row["user"], lines_of(row))
        assert (result.returncode == 0) == row["accepted"], (row, result.stderr)
        if row["accepted"]:
            expected_classes[result.stdout.split()[0]] = row["expected_qos"]
            continue
        verdict = judge(policy, user=f"{row['user']}@{DOMAIN}", gpu=row["gpu"], minutes=row["minutes"], qos=row["qos"])
        assert (verdict.reason, verdict.qos) == (row["reason"], row["expected_qos"])
        assert verdict.message in result.stderr, row

    assert {f"{job['ClusterId']}.0": job["PoolPolicyQos"] for job in pool.jobs()} == expected_classes


def test_report_mode_queues_every_row_with_its_class_and_reason(pool):
    publish(pool, sample_pool(qos_mode="report"))

    for user in {row["user"] for row in ROWS}:
        items = "".join(f"{number} {values_of(row)}\n" for number, row in enumerate(ROWS) if row["user"] == user)
        lines = "+Row = $(number)\nrequest_gpus = $(wanted)\n+MaxRuntime = $(seconds)\n+QoS = $(named)\n"
        queue = f"queue number, wanted, seconds, named from (\n{items})\n"
        pool.run("condor_submit", "-", user=user, stdin=SLEEP_JOB + PARKED + lines + queue)

    jobs = pool.ads("condor_q", "-allusers", "-attributes", "Row,PoolPolicyQos,PoolPolicyQosReason")
    seen = {job["Row"]: (job.get("PoolPolicyQos"), job.get("PoolPolicyQosReason")) for job in jobs}
    assert seen == {number: (row["expected_qos"], row["reason"]) for number, row in enumerate(ROWS)}


def test_only_a_limited_job_submitted_under_enforcement_is_held_for_overrunning(pool):
    publish(pool, PoolPolicy(qos_mode="enforce"))
    earlier = pool.submit("someone", f"{PARKED}+MaxRuntime = 1")
    publish(pool, sample_pool(qos_mode="report"))
    reported = pool.submit("someone", f"{PARKED}+MaxRuntime = 1")
    publish(pool, sample_pool())
    pool.run("condor_release", earlier, reported)
    spared = [earlier, reported, pool.submit("hpcadmin", '+MaxRuntime = 1\n+QoS = "sysadm"')]
    spared.append(pool.submit("someone", "+MaxRuntime = 600"))
    pool.wait_until_running(*spared)

    overrunning = pool.submit("someone", "+MaxRuntime = 3\n+PoolPolicyQosHoldAfter = 9999\n+JobCurrentStartDate = 4e9")

    pool.wait_for_status(overrunning, HELD)
    job = pool.job(overrunning)
    assert "ran longer than its 3 s in QoS class cpu48. Submit it again" in job["HoldReason"]
    assert job["EnteredCurrentStatus"] - job["JobCurrentStartDate"] > 3
    assert [pool.status(job) for job in spared] == [RUNNING] * 4

    pool.run("condor_release", overrunning, user="someone")

    pool.wait_for_status(overrunning, HELD)
    again = pool.job(overrunning)
    assert again["JobCurrentStartDate"] >= job["EnteredCurrentStatus"]
    assert again["EnteredCurrentStatus"] - again["JobCurrentStartDate"] > 3


def test_report_mode_holds_nobody_and_allows_edits(pool):
    publish(pool, sample_pool(qos_mode="report"))
    job = pool.submit("someone", '+MaxRuntime = 1\n+QoS = "sysadm"')
    pool.wait_until_running(job)

    wait_for(lambda: (ad := pool.job(job))["ServerTime"] - ad["JobCurrentStartDate"] > 4, "the job to overrun")

    assert pool.status(job) == RUNNING
    assert edit(pool, "someone", job, "MaxRuntime", "5")
    assert edit(pool, "someone", job, "RequestGPUs", "1")


def test_a_dag_runs_though_no_class_would_take_dagman_itself(pool):
    publish(pool, sample_pool(default_minutes=20000))
    folder = pool.folder / "dag"
    folder.mkdir()
    folder.chmod(0o777)
    (folder / "step.sub").write_text(f"{SLEEP_JOB}arguments = 0\n+MaxRuntime = 60\nqueue\n")
    (folder / "two.dag").write_text("JOB a step.sub\nJOB b step.sub\nPARENT a CHILD b\n")

    pool.run("env", "-C", str(folder), "condor_submit_dag", "two.dag", user="someone")

    log = folder / "two.dag.dagman.out"
    ending = wait_for(lambda: log.exists() and re.search(r"EXITING WITH STATUS (\d+)", log.read_text()), "the DAG")
    assert ending[1] == "0"


def test_qedit_gets_no_job_past_its_class(pool):
    publish(pool, sample_pool())
    job = pool.submit("someone", f"{PARKED}+MaxRuntime = 60")
    before = pool.job(job)
    edits = {
        **dict.fromkeys(["QoS", "PoolPolicyQos", "poolpolicyqos", "PoolPolicyQosReason"], '"sysadm"'),
        **dict.fromkeys(["MaxRuntime", "MaxWallTimeMins", "JOB_EXPECTED_MAX_LIFETIME"], "999999"),
        **dict.fromkeys(["PoolPolicyQosSeconds", "PoolPolicyQosHoldAfter", "JobCurrentStartDate"], "4000000000"),
        **dict.fromkeys(["RequestGPUs", "_condor_RequestGPUs", "ShadowBday"], "1"),
        **dict.fromkeys(["PublicClaimId", "RemotePool", "PoolPolicyQosRefusal"], '"x"'),
        "JobUniverse": "7",
    }

    for selection in (job, job.partition(".")[0]):
        assert [name for name, value in edits.items() if edit(pool, "someone", selection, name, value)] == []

    after = pool.job(job)
    assert [after.get(name) for name in edits] == [before.get(name) for name in edits]
    assert edit(pool, "someone", job, "RequestMemory", "32")


def test_a_submit_file_cannot_classify_its_own_job(pool):
    publish(pool, sample_pool())
    forged = '+PoolPolicyQos = "sysadm"\n+PoolPolicyQosReason = undefined\n+PoolPolicyQosSeconds = 1\n'

    assert "No automatic class" in refusal(pool, "someone", f"{forged}+MaxRuntime = 9999999")
    assert "not on the list" in refusal(pool, "someone", f'{forged}+QoS = "sysadm"\n+PoolPolicyQosOnList5 = true')
    assert queued(pool, "someone", forged)["PoolPolicyQos"] == "cpu48"
    later_gpu = "+PoolPolicyQosGpu = false\nrequest_gpus = ifThenElse(NumJobStarts > 0, 1, 0)"
    assert queued(pool, "someone", later_gpu)["PoolPolicyQos"] == "gpu48"


def test_the_first_time_that_a_job_gives_counts_to_the_second(pool):
    publish(pool, sample_pool(default_minutes=90))
    expected = {
        "": (5400, "cpu48"),
        "+MaxWallTimeMins = 2880": (172800, "cpu48"),
        "+MaxWallTimeMins = 1\n+MaxRuntime = 48 * 3600 + 1": (172801, "cpu168"),
        "+MaxRuntime = 172801\n+JOB_EXPECTED_MAX_LIFETIME = 0.5": (0.5, "cpu48"),
    }

    jobs = {lines: queued(pool, "someone", lines) for lines in expected}

    assert {lines: (job["PoolPolicyQosSeconds"], job["PoolPolicyQos"]) for lines, job in jobs.items()} == expected
    assert "CPU job of 2 d 1 s" in refusal(pool, "someone", '+QoS = "cpu48"\n+MaxRuntime = 172801')
    assert "time is not a number" in refusal(pool, "someone", '+MaxRuntime = "2h"')


def test_a_class_may_be_named_without_quotes(pool):
    publish(pool, sample_pool())

    assert queued(pool, "cpuplus1", "+QoS = cpuplus")["PoolPolicyQos"] == "cpuplus"


def test_each_job_of_a_factory_gets_its_own_class(pool):
    publish(pool, sample_pool())

    pool.submit("someone", f"{PARKED}max_materialize = 2\n+MaxRuntime = 100000 * ($(Process) + 1)", count=2)

    wait_for(lambda: len(pool.jobs()) == 2, "both jobs")
    assert {job["ProcId"]: job["PoolPolicyQos"] for job in pool.jobs()} == {0: "cpu48", 1: "cpu168"}


def test_a_factorys_refused_job_is_held_with_the_reason_and_never_runs_while_the_rest_do(pool):
    publish(pool, sample_pool())
    rows = "max_materialize = 2\narguments = 0\n+MaxRuntime = ifThenElse($(Process) == 2, 9999999, 60)"

    cluster = pool.submit("someone", rows, count=5).partition(".")[0]

    def finished():
        return {ad["ProcId"] for ad in pool.ads("condor_history", cluster) if ad["JobStatus"] == COMPLETED}

    wait_for(lambda: finished() == {0, 1, 3, 4}, "the other jobs")
    refused = f"{cluster}.2"
    assert pool.status(refused) == HELD
    assert "No automatic class takes a CPU job of 115 d" in pool.job(refused)["HoldReason"]

    pool.run("condor_release", refused, user="someone")

    pool.wait_for_status(refused, HELD)
    assert "No automatic class" in pool.job(refused)["HoldReason"]
    assert "JobCurrentStartDate" not in pool.job(refused)


def test_a_factory_whose_first_job_is_refused_is_refused_at_submit(pool):
    publish(pool, sample_pool())

    assert "No automatic class" in refusal(pool, "someone", "max_materialize = 2\n+MaxRuntime = 9999999")


@pytest.mark.parametrize(
    "lines",
    [
        "+JobUniverse = ifThenElse(isUndefined(TARGET.MaxJobsRunning), 5, 7)",
        "+JobUniverse = ifThenElse(isUndefined(TARGET.MaxJobsRunning), 7, 5)",
        "+JobUniverse = ifThenElse(isUndefined(PoolPolicyQos), 5, 7)",
        "+JobUniverse = Later\n+Later = 7",
        '+PoolPolicyQosRefusal = "held"\n+PoolPolicyQosHoldAfter = 0',
        '+User = ifThenElse(isUndefined(PoolPolicyQosReason), "hpcadmin@bench.test", "someone@bench.test")',
        '+Owner = ifThenElse(isUndefined(PoolPolicyQosReason), "hpcadmin", "someone")',
    ],
)
def test_no_expression_gets_a_user_into_a_class_that_is_not_theirs(pool, lines):
    publish(pool, sample_pool())

    refusal(pool, "someone", f'+QoS = "sysadm"\n{lines}')

    assert pool.jobs() == []


def test_an_input_that_changes_later_keeps_the_class_and_limit_that_it_was_judged_by(pool):
    publish(pool, sample_pool())
    lines = '+QoS = Wanted\n+Wanted = "cpu48"\n+MaxRuntime = Later\n+Later = 60'
    edited = pool.submit("someone", PARKED + lines)
    assert edit(pool, "someone", edited, "Wanted", '"sysadm"')
    assert edit(pool, "someone", edited, "Later", "9999999")
    assert (pool.job(edited)["PoolPolicyQos"], pool.job(edited)["PoolPolicyQosHoldAfter"]) == ("cpu48", 60)

    for request in ("+RequestGPUs = TARGET.GPUs", "+RequestGPUs = Later\n+Later = 0", "+_condor_RequestGPUs = 1"):
        assert "takes only CPU jobs" in refusal(pool, "someone", f'+QoS = "cpu48"\n{request}')

    dice = "+MaxRuntime = {60, 9999999, undefined}[random(3)]\n" + '+QoS = {"cpu48", "sysadm", 1}[random(3)]'
    for _ in range(25):
        pool.try_submit("someone", PARKED + dice)
    assert {(job["PoolPolicyQos"], job["PoolPolicyQosHoldAfter"]) for job in pool.jobs()} <= {
        ("cpu48", 60),
        ("cpu48", 48 * 3600),
    }


def test_a_job_that_states_no_time_may_run_for_as_long_as_its_class_allows(pool):
    publish(pool, sample_pool(default_minutes=60))

    assert queued(pool, "someone", "")["PoolPolicyQosHoldAfter"] == 48 * 3600
    assert queued(pool, "cpuplus1", '+QoS = "cpuplus"')["PoolPolicyQosHoldAfter"] == 7 * 86400
    assert queued(pool, "someone", "+MaxRuntime = TARGET.GLIDEIN_Max_Walltime")["PoolPolicyQosHoldAfter"] == 48 * 3600


def test_the_schedds_own_rules_still_apply(pool):
    publish(pool, sample_pool())

    job = pool.submit("someone", f'{PARKED}+Campaign = "long"\n+Budget = 1')

    assert pool.job(job)["PoolPolicyQos"] == "cpu168"
    assert not edit(pool, "someone", job, "Campaign", '"other"')
    assert not edit(pool, "someone", job, "Budget", "2")
    assert "That campaign is over." in refusal(pool, "someone", '+Campaign = "over"')
    paused = pool.submit("someone", '+Campaign = "paused"')
    pool.wait_for_status(paused, HELD)


def test_without_classes_nothing_is_restricted(pool):
    publish(pool, PoolPolicy(qos_mode="enforce"))

    job = pool.submit("someone", f'{PARKED}+QoS = "bogus"\n+MaxRuntime = 99999999')

    assert "PoolPolicyQos" not in pool.job(job)
    assert edit(pool, "someone", job, "MaxRuntime", "1")


def test_a_later_file_that_drops_the_transform_refuses_jobs_and_says_why(pool):
    publish(pool, sample_pool(), after="JOB_TRANSFORM_NAMES = Own\n")

    assert "add PoolPolicyQos to JOB_TRANSFORM_NAMES" in refusal(pool, "someone", "")


def test_awkward_names_mean_only_themselves(pool):
    names = ["Long", "long", "undefined", "end", "0", "1e3", "a.b-c_", "NAMES", "x" * 64]
    users = Who.of("a.b+c-d", f"here@{DOMAIN}", "there@elsewhere.test", "prod")
    classes = (QosPolicy(name, "any", 0, 10, users, unlimited=name == "Long") for name in names)
    policy = PoolPolicy(qos_mode="enforce", default_minutes=1, classes=tuple(classes))
    check(render_schedd(policy, 1), policy)
    publish(pool, policy)

    for name, user in zip(names, itertools.cycle(["a.b+c-d", "here", "prod"])):
        pool.submit(user, f'{PARKED}+QoS = "{name}"')

    limits = {job["PoolPolicyQos"]: job.get("PoolPolicyQosHoldAfter") for job in pool.jobs()}
    assert limits == dict.fromkeys(names, 600) | {"Long": None}
    assert "There is no class LONG." in refusal(pool, "prod", '+QoS = "LONG"')
    assert "No automatic class" in refusal(pool, "prod", "")
    assert "not on the list" in refusal(pool, "there", '+QoS = "long"\n+User = "there@elsewhere.test"')
    for stranger in ("there", "Prod", "notprod2"):
        assert "ask a coordinator for access" in refusal(pool, stranger, '+QoS = "long"')


def test_a_hundred_classes_and_lists_of_ten_thousand_names_work(pool):
    classes = [QosPolicy(f"c{number}", "any", number, number + 1, automatic=True) for number in range(100)]
    for number in range(90, 100):
        users = Who.of(*(f"user{number}x{each}" for each in range(10_000)))
        classes[number] = replace(classes[number], users=users)
    policy = PoolPolicy(qos_mode="enforce", default_minutes=100, classes=tuple(classes))
    check(render_schedd(policy, 1), policy)
    publish(pool, policy)

    assert queued(pool, "user99x9999", "")["PoolPolicyQos"] == "c99"
    assert "is not on the list of class c99. Such a job may use c0 (" in (message := refusal(pool, "user98x0", ""))
    assert "c98 (" in message
    assert "c97 (" not in message


def test_every_expression_in_the_file_is_checked():
    policy = sample_pool()
    text = render_schedd(policy, 1)
    settings = set(re.findall(r"^(\w+) = ", text, re.MULTILINE))
    expressions = {name for name in settings if not name.endswith(("_NAMES", "_ATTRS", "OfSchedd"))}
    expressions = {name for name in expressions if not name.endswith(("_WATCHER", "_ARGS", "_PAUSE", "_LIST"))}

    assert set(checked_schedd_macros(policy)) == expressions
    assert all(re.fullmatch(r"\$\(\S+\)", step) for step in re.findall(r"EVAL\w+ \w+ (.*)", text))
    check(text, policy)
    with pytest.raises(ConfigError, match="SUBMIT_REQUIREMENT_PoolPolicyQos is not a valid expression"):
        check(text.replace("SUBMIT_REQUIREMENT_PoolPolicyQos = ", "SUBMIT_REQUIREMENT_PoolPolicyQos = ("), policy)
