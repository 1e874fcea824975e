import pytest

from poolpolicy.core.condor.ads.table import AdTable
from sites.nodes.projection import under_policy
from sites.nodes.slots import Slots
from sites.policy.site import SitePolicy, TierPolicy
from sites.policy.who import Who
from tests.jobs.ads import NOW, analysed, jobs, pilot, slot


def restricted(ad, name, **tier):
    table = AdTable.from_ads([ad])
    policy = SitePolicy("k", name, TierPolicy("t", "restricted", **tier))
    return under_policy(table, Slots(table).of_site(name), policy, 1).ad(0)


def test_a_job_larger_than_every_slot_is_told_the_largest():
    job = analysed([slot("a", memory=3072), slot("b", memory=2048)], jobs(50, 4096)).job(0)
    assert (job.verdict, job.reason) == ("never", "memory")
    assert "Asks for 4 GB of memory; the largest slot that accepts it has 3 GB (A)" in job.message


def test_our_rules_appear_in_words_with_the_other_way_out():
    titan = restricted(slot("t", memory=262144, site="Titan"), "Titan", users=Who(("group:simprod",), ("sim",)))
    job = analysed([slot("n", memory=49152, site="Nebraska"), titan], jobs(1, 65536)).job(0)
    assert job.message == (
        "Asks for 64 GB of memory; the largest slot that accepts it has 48 GB (Nebraska). Lower `request_memory` to "
        "48 GB, or ask for access to Titan (256 GB, restricted to group simprod)."
    )


def test_a_misspelt_attribute_is_named_on_either_side():
    pool = [restricted(slot("a", HasSingularity="true"), "A", job_attribute="IsProduction")]
    queue = jobs(IsProduction="true", Requirements="TARGET.HasSingularty")
    analysis = analysed(pool, queue + jobs(cluster=2, IsProdution="true") + jobs(cluster=3))
    assert "no slot defines HasSingularty; did you mean HasSingularity?" in analysis.job(0).message
    assert "does not define IsProduction; it has IsProdution" in analysis.job(1).message
    assert "IsProdution" not in analysis.job(2).message


def test_a_job_is_told_that_a_rule_takes_no_expression():
    pool = [restricted(slot("a"), "A", job_attribute="IsProduction")]
    job = analysed(pool, jobs(IsProduction='TARGET.State =!= "Claimed"')).job(0)
    assert job.verdict == "never"
    assert "its IsProduction is an expression, and the rule takes only a plain value" in job.message


def test_a_clause_that_fails_only_where_the_job_could_not_run_anyway_is_not_blamed():
    pool = [slot("a", memory=2000, HasX="true"), slot("b", memory=1000, site="B", Start='TARGET.Owner == "bob"')]
    message = analysed(pool, jobs(1, 4000, Requirements="TARGET.HasX")).job(0).message
    assert "memory" in message
    assert "HasX" not in message
    assert "bob" not in message


def test_a_job_waits_for_what_an_empty_new_slot_would_have():
    start = "time() + TARGET.MaxRuntime < GLIDEIN_ToDie"
    pool = [pilot("a", left=3600, age=20 * 3600, Start=start, memory=500, TotalSlotMemory=8000)]
    analysis = analysed(pool, jobs(1, 4000, MaxRuntime=20 * 3600) + jobs(1, cluster=2, MaxRuntime=22 * 3600))
    assert [(analysis.job(row).verdict, analysis.job(row).reason) for row in (0, 1)] == [
        ("waiting", "memory"),
        ("never", "lifetime"),
    ]


def test_held_and_slotless_jobs_are_not_matched_and_running_ones_are_left_out():
    queue = (
        jobs(JobStatus=5, HoldReason='"No such file"') + jobs(cluster=2, JobUniverse=7) + jobs(cluster=3, JobStatus=2)
    )
    analysis = analysed([slot("a")], queue)
    assert [analysis.job(row).verdict for row in range(len(analysis))] == ["held", "no_slot_needed"]
    assert "No such file" in analysis.job(0).message
    assert analysis.capacity().usable_cores == 0


DOUBLING = {f"A{n}": f"A{n + 1} + A{n + 1}" for n in range(60)} | {"A60": "1"}


@pytest.mark.parametrize(
    "attributes",
    [
        {"Requirements": " && ".join(["TARGET.Memory > 0"] * 200_000)},
        {"Requirements": "(" * 5000 + "true" + ")" * 5000},
        {"Requirements": "TARGET.Memory >"},
        {"Requirements": "A0 > 0", **DOUBLING},
        {"RequestMemory": "A0", **DOUBLING},
        {"Requirements": "A > 0", "A": "countMatches(A, {[x = 1]})"},
        {"Requirements": "eval(A) > 0", "A": '"eval(A) + eval(A)"'},
    ],
    ids=["long", "deep", "broken", "doubling", "doubling request", "cycle in context", "endless eval"],
)
def test_one_impossible_job_is_unknown_and_harms_no_other(attributes):
    analysis = analysed([slot("a"), slot("b")], jobs(**attributes) + jobs(cluster=2))
    assert [analysis.job(row).verdict for row in (0, 1)] == ["unknown", "matches"]
    assert analysis.capacity().usable_cores == 1


def test_a_chain_too_long_for_the_bindings_still_gets_its_verdict():
    chain = " && ".join(f'TARGET.Machine != "m{n}"' for n in range(500))
    assert analysed([slot("m499"), slot("other")], jobs(Requirements=chain)).job(0).free_slots == 1


@pytest.mark.parametrize("state", ["Drained", "Owner"])
def test_an_empty_slot_that_its_node_holds_back_is_not_called_busy(state):
    job = analysed([slot("a", State=f'"{state}"')], jobs()).job(0)
    assert (job.verdict, job.reason, state in job.message) == ("waiting", "unavailable", True)


def test_a_cpu_job_at_a_gpu_site_is_not_told_to_ask_for_access():
    table = AdTable.from_ads([slot("a", GPUs=1, TotalSlotGPUs=1)])
    ad = under_policy(table, Slots(table).of_site("A"), SitePolicy("k", "A", gpu_jobs_only=True), 1).ad(0)
    assert analysed([ad], jobs()).job(0).message.endswith("Set `request_gpus = 1` to run at A.")


@pytest.mark.parametrize(("typo", "meant"), [("Memroy", "Memory"), ("Memery", "Memory"), ("Dsik", "Disk")])
def test_a_slip_in_a_short_name_is_named(typo, meant):
    assert f"did you mean {meant}?" in analysed([slot("a")], jobs(Requirements=f"TARGET.{typo} > 1")).job(0).message


def test_a_pilot_is_renewed_at_age_zero_and_any_other_node_keeps_its_age():
    young = "MonitorSelfAge + TARGET.MaxRuntime < GLIDEIN_Max_Walltime"
    old_pilot = slot("a", Start=young, MonitorSelfAge=80000, GLIDEIN_Max_Walltime=86400)
    busy_node = slot("a", Cpus=0, Start="time() - DaemonStartTime > 600", DaemonStartTime=NOW - 9000)
    assert [analysed([ad], jobs(MaxRuntime=40000)).job(0).verdict for ad in (old_pilot, busy_node)] == ["waiting"] * 2


def test_draining_does_not_make_a_slot_fit_a_job_that_its_start_leaves_undefined():
    drained = slot("a", State='"Drained"', Requirements="false", Start="TARGET.IsProduction")
    assert analysed([drained], jobs()).job(0).verdict == "never"


def test_a_node_that_is_shutting_down_is_not_blamed_on_its_start():
    closing = {name: value for name, value in slot("a", Requirements="false").items() if name != "Start"}
    job = analysed([closing], jobs()).job(0)
    assert (job.verdict, job.reason, "shutting down" in job.message) == ("waiting", "unavailable", True)
