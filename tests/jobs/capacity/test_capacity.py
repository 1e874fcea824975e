import gzip
import random
from pathlib import Path

import pytest

from poolpolicy.core.condor.ads.long_format import read_long
from poolpolicy.core.condor.ads.table import AdTable
from sites.nodes.slots import Slots
from tests.jobs.ads import NOW, analysed, jobs, pilot, slot, stranded
from tests.jobs.analysed import analyse
from tests.jobs.oracle import whole_ad

OSPOOL = Path(__file__).parents[4] / "shared/data/ospool-slots.ads.gz"


def cores(analysis):
    capacity = analysis.capacity()
    return capacity.idle_cores, capacity.fitting_cores, capacity.usable_cores


def test_cores_on_retiring_pilots_or_without_memory_are_not_usable():
    analysis = analysed([slot("a", 6, 1000), pilot("b", left=300, memory=32768)], jobs(50, 4096))
    assert (cores(analysis), stranded(analysis)) == ((14, 0, 0), {"memory": 6, "retiring": 8})
    assert analysis.capacity().unplaced_jobs == 50


def test_cores_that_fit_are_usable_only_as_far_as_the_memory_goes():
    analysis = analysed([slot("a", 8, 12000)], jobs(50, 5500))
    assert (cores(analysis), stranded(analysis)) == ((8, 8, 2), {"memory": 6})


@pytest.mark.parametrize("life", [{}, {"GLIDEIN_ToDie": "undefined", "PYGLIDEIN_TIME_TO_LIVE": 3600}])
@pytest.mark.parametrize(
    ("name", "unit"), [("JOB_EXPECTED_MAX_LIFETIME", 1), ("MaxRuntime", 1), ("MaxWallTimeMins", 60)]
)
def test_time_is_checked_even_where_start_ignores_it(life, name, unit):
    pool = [pilot("a", left=3600, Start="true", **life)]
    too_long = analysed(pool, jobs(50, **{name: 85200 // unit}))
    assert (cores(too_long), stranded(too_long)) == ((8, 0, 0), {"lifetime": 8})
    assert "cut short" in too_long.job(0).message
    assert cores(analysed(pool, jobs(50, **{name: 1800 // unit}))) == (8, 8, 8)


def test_a_job_waits_for_a_gpu_that_is_taken():
    analysis = analysed([slot("a", 3, TotalSlotCpus=4, TotalSlotGPUs=1)], jobs(50, RequestGPUs=1))
    assert (analysis.job(0).verdict, analysis.job(0).reason, stranded(analysis)) == ("waiting", "gpus", {"gpus": 3})


def test_requests_are_rounded_as_the_startd_does():
    assert cores(analysed([slot("a", 8, 1000)], jobs(50, 130)))[2] == 4


def test_the_oldest_job_is_placed_first_and_once():
    queue = jobs(1, 8000, cluster=2) + jobs(1, 6000, cluster=1, RequestCpus=3)
    analysis = analysed([slot("a", 8, 8000)], queue)
    assert (cores(analysis)[2], analysis.capacity().unplaced_jobs) == (3, 1)


def test_cores_that_no_job_waits_for_are_not_blamed_on_anything():
    assert stranded(analysed([slot("a")], jobs(3))) == {"no_demand": 5}


def test_a_slot_is_judged_against_the_job_with_the_fewest_causes():
    pool = [slot("a", 8, 2000, Start='TARGET.Owner == "bob"')]
    assert stranded(analysed(pool, jobs(1, 4000) + jobs(1, 1000, cluster=2))) == {"policy": 8}


def test_a_request_for_a_whole_slot_takes_all_of_it():
    analysis = analysed([slot("a")], jobs(3, RequestCpus="TARGET.Cpus"))
    assert (cores(analysis)[2], analysis.capacity().unplaced_jobs) == (8, 2)


@pytest.mark.skipif(not OSPOOL.exists(), reason="the sample of real OSPool ads is not beside the checkout")
def test_real_ospool_slots():
    with gzip.open(OSPOOL, "rt") as lines:
        slots = Slots(read_long(lines))
    analysis = analyse(slots, AdTable.from_ads(jobs(50, 2048, ProjectName='"p"')), 1783286371)
    assert (cores(analysis)[0], cores(analysis)[2]) == (74, 1)
    assert stranded(analysis) == {"retiring": 30, "memory": 26, "policy": 16, "disk": 1}


@pytest.mark.parametrize(
    "start", ["TARGET.RequestGPUs > 0 || MY.Cpus > 4 * MY.GPUs", "true && (Room || RequestGPUs > 0)"]
)
def test_a_start_that_keeps_cores_for_gpu_jobs_is_asked_again_as_the_slot_fills(start):
    pool = [slot(name, GPUs=1, TotalSlotGPUs=1, Start=start, Room="Cpus > 4 * GPUs") for name in "ab"]
    analysis = analysed(pool, jobs(20, RequestGPUs=0) + jobs(1, cluster=2, RequestGPUs=1))
    assert (analysis.capacity().usable_cores, stranded(analysis)) == (9, {"policy": 7})


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        ("MY.GPUs == 0 || TARGET.RequestGPUs > 0", "policy"),
        ("ifThenElse(Cpus >= 8, RequestCpus == 8, true)", "policy"),
        ("TARGET.RequestMemory >= MY.Memory", "policy"),
        ("TARGET.RequestMemory * 20 <= MY.Memory", "memory"),
    ],
)
def test_a_start_that_keeps_a_resource_for_other_jobs_is_policy_and_no_shortage(start, cause):
    assert stranded(analysed([slot("a", GPUs=1, TotalSlotGPUs=1, Start=start)], jobs(50))) == {cause: 8}


@pytest.mark.parametrize("seed", range(5))
def test_placing_fills_what_matching_each_job_against_the_shrinking_slots_would(seed):
    rng = random.Random(seed)
    starts = ["true", "Cpus > 3", 'Owner == "bob" || Room', "Cpus - RequestCpus >= 2 && Memory > 2 * RequestMemory"]
    pool = [
        slot(f"n{n}", rng.choice([4, 8]), rng.choice([8192, 16384]), Start=rng.choice(starts), Room="MY.Memory > 6000")
        for n in range(10)
    ]
    queue = [
        jobs(1, rng.choice([1024, 2048]), rng.choice(["alice", "bob"]), n, RequestCpus=rng.choice([1, 2]))[0]
        for n in range(60)
    ]
    analysis = analysed(pool, queue)

    filled = 0
    for job in queue:
        if taker := next((ad for ad in pool if whole_ad(job, NOW).symmetricMatch(whole_ad(ad, NOW))), None):
            taker |= {name: str(int(taker[name]) - int(job[f"Request{name}"])) for name in ("Cpus", "Memory", "Disk")}
            filled += int(job["RequestCpus"])
    assert analysis.capacity().usable_cores == filled
