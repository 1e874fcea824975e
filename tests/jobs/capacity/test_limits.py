import time
from datetime import timedelta

import pytest
from django.utils import timezone

from jobs.why_idle.negotiation import Negotiation
from poolpolicy.core.condor.ads.pool_tables import PoolTables
from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.condor.daemons.client import Failure
from sites.nodes.preflight.own_config import OwnConfig
from sites.nodes.slots import Slots
from tests.jobs.ads import NOW, analysed, jobs, pilot, slot, stranded
from tests.jobs.analysed import analyse
from tests.stored import read, store_poll


def table(ads):
    return AdTable.from_ads({name: str(value) for name, value in ad.items()} for ad in ads)


def group(name, quota, used, surplus="no", **more):
    figures = {"EffectiveQuota": quota, "SubtreeQuota": quota, "ConfigQuota": quota, "WeightedResourcesUsed": used}
    return {"Name": f'"{name}"', "IsAccountingGroup": "true", "SurplusPolicy": f'"{surplus}"', **figures, **more}


def user(name, used, ceiling=-1, priority=500):
    return {"Name": f'"{name}"', "Priority": priority, "WeightedResourcesUsed": used, "Ceiling": ceiling}


def limited(slots, queue, accounting=(), knobs=None):
    pool = PoolTables(table(slots), table(queue), accounting=table(accounting))
    return analyse(Slots(pool.slots), pool.jobs, NOW, Negotiation(pool, [OwnConfig(knobs)] if knobs else []))


def figures(analysis):
    capacity = analysis.capacity()
    return capacity.usable_cores, capacity.unplaced_jobs, capacity.limited_jobs


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        ([group("group_a", 5, 5)], (0, 0, 20)),
        ([group("group_a", 5, 2)], (3, 0, 17)),
        ([group("group_a", 15, 2)], (8, 5, 7)),
        ([group("group_a", 5, 5, "byquota")], (8, 12, 0)),
        ([group("GROUP_A", 5, 1), group("group_a.x", 3, 1, "byquota"), group("group_a.y", 3, 2)], (1, 0, 19)),
        ([group("group_a", 5, 5), group("group_a.x", 3, 3, "regroup")], (8, 12, 0)),
        # More pilots would raise a quota that is a share of the pool, or that was scaled down to it.
        ([group("group_a", 5, 5, ConfigQuota=0.25)], (0, 20, 0)),
        ([group("group_a", 5, 5, ConfigQuota=9)], (0, 4, 16)),
    ],
)
def test_a_quota_bounds_the_usable_cores_and_the_demand(groups, expected):
    assert figures(limited([slot("a")], jobs(20, AccountingGroup='"group_a.x.alice"'), groups)) == expected


def test_cores_that_only_a_limit_keeps_idle_are_stranded_by_it():
    analysis = limited([slot("a"), slot("b", memory=10)], jobs(20), [user("alice@lab", 4, ceiling=4)])
    assert (analysis.job(0).verdict, analysis.job(0).reason) == ("matches", "ceiling")
    assert stranded(analysis) == {"limit": 8, "memory": 8}


def test_a_job_that_can_never_run_uses_up_no_quota():
    queue = jobs(5, 99999, AccountingGroup='"g.alice"') + jobs(5, cluster=2, AccountingGroup='"g.alice"')
    assert figures(limited([slot("a", Cpus=0)], queue, [group("g", 5, 0)])) == (0, 10, 0)


@pytest.mark.parametrize(
    ("knobs", "usable"),
    [({"LIC.DB_LIMIT": "7"}, 2), ({"CONCURRENCY_LIMIT_DEFAULT_LIC": "4"}, 1), ({"X_LIMIT": "1"}, 8)],
)
def test_a_concurrency_limit_counts_what_each_job_takes_of_it(knobs, usable):
    claimed = slot("b", State='"Claimed"', ConcurrencyLimits='"lic.db:2"')
    assert (
        figures(limited([slot("a"), claimed], jobs(9, ConcurrencyLimits='"Lic.DB:2,other"'), knobs=knobs))[0] == usable
    )


def test_without_the_negotiators_config_its_last_word_on_a_limit_holds_for_every_job_that_names_it():
    rejected = {"LastRejMatchReason": '"concurrency limit db reached"', "LastRejMatchTime": NOW - 60}
    queue = jobs(ConcurrencyLimits='"db"', **rejected) + jobs(owner="eve", cluster=2, ConcurrencyLimits='"db"')
    analysis = limited(
        [slot("a")], queue + jobs(owner="bob", cluster=3), [user("bob@lab", 0, priority=900), user("al@lab", 0)]
    )
    assert [analysis.job(row).reason for row in range(3)] == ["concurrency_limit", "concurrency_limit", "negotiator"]
    assert "bob@lab is number 2 of 2" in analysis.job(2).message


def test_a_cool_down_holds_only_until_it_expires():
    analysis = analysed(
        [slot("a")], jobs(JobCoolDownExpiration=NOW + 300) + jobs(cluster=2, JobCoolDownExpiration=NOW - 1)
    )
    assert [analysis.job(row).reason for row in range(2)] == ["cool_down", "negotiator"]
    assert figures(analysis) == (1, 0, 1)


@pytest.mark.parametrize(
    ("attributes", "usable", "pilots", "unmaterialized"),
    [({}, 8, 124, 998), ({"JobMaterializeLimit": 4}, 4, 0, 998), ({"JobMaterializePaused": 1}, 2, 0, 0)],
)
def test_jobs_that_a_factory_has_yet_to_make_fill_cores_and_call_for_pilots(
    api, attributes, usable, pilots, unmaterialized
):
    queue = jobs(2, TotalSubmitProcs=1000, JobMaterializeNextProcId=2, **attributes)
    store_poll([pilot("a", 9000, now=int(time.time()))], queue)
    demand = read(api, "demand")
    assert (demand["usable_cores"], demand["pilots"], demand["unmaterialized_jobs"]) == (usable, pilots, unmaterialized)
    assert read(api, "capacity", job_constraint='Owner == "bob"')["unmaterialized_jobs"] == 0


def test_jobs_at_a_quota_call_for_no_pilot_and_the_shares_are_shown(api, client, admin):
    accounting = table([group("g", 5, 5, Requested=25), user("g.alice@lab", 5, 90), user("bob@lab", 0, priority=50)])
    store_poll([pilot("a", 9000, now=int(time.time()))], jobs(20, AccountingGroup='"g.alice"'), accounting=accounting)

    demand, shares = read(api, "demand", site="a"), read(api, "fair-share")
    assert (demand["pilots"], demand["requests"], demand["limited_jobs"], demand["unknown_site"]) == (0, [], 20, False)
    assert shares["groups"] == [{"name": "g", "quota": 5, "used": 5, "requested": 25, "accept_surplus": False}]
    assert [(each["name"], each["ceiling"]) for each in shares["users"]] == [("bob@lab", None), ("g.alice@lab", 90)]
    of_alice = read(api, "fair-share", name="ALICE")
    assert (of_alice["groups"], [each["name"] for each in of_alice["users"]]) == ([], ["g.alice@lab"])
    assert read(api, "capacity", site="nowhere")["unknown_site"] is True
    client.force_login(admin)
    assert "Group g is at its quota" in client.get("/capacity/fair-share/").text
    assert "Group g uses 5 cores" in client.get("/slots/one/", {"name": "slot1@a"}).text


def test_a_schedd_that_only_flocks_here_has_its_jobs_shown_and_counts_for_nothing_else(api, settings):
    settings.OWN_SCHEDDS = ["SUB*"]
    queue = jobs(2) + jobs(30, cluster=2, PoolPolicySchedd='"far"')
    store_poll([slot("a")], queue, schedds=table({"Name": f'"{name}"'} for name in ("submit", "far", "gone")))
    silent = (Failure("schedd", "mute", "Schedd mute did not answer."),)
    store_poll([slot("a")], queue, timezone.now(), schedds=table([{"Name": '"submit"'}]), failures=silent)

    capacity = read(api, "capacity")
    assert (capacity["usable_cores"], capacity["unplaced_jobs"], capacity["complete"]) == (2, 0, True)
    assert read(api, "jobs", schedd="far")["count"] == 30
    assert [daemon["name"] for daemon in read(api, "pool/rollout")["daemons"]] == ["submit"]


def test_a_pyglidein_that_is_away_keeps_the_life_that_its_expression_gives(api):
    life = {"PYGLIDEIN_TIME_TO_LIVE": "86400 - 1200 - MonitorSelfAge", "MonitorSelfAge": 80000}
    wanted = {"Requirements": "TARGET.PYGLIDEIN_TIME_TO_LIVE > MaxRuntime"}
    queue = jobs(MaxRuntime=40000, **wanted) + jobs(cluster=2, MaxRuntime=90000, **wanted)
    for slots in ([slot("a", **life)], []):
        store_poll(slots, queue, timezone.now() + timedelta(seconds=0 if slots else 60))
        assert [job["verdict"] for job in read(api, "jobs")["results"]] == ["waiting", "never"]


def test_a_nodes_disk_quantum_is_followed():
    node = slot("a", Disk=4 * 4096, DiskQuantum=4096)
    assert analysed([node], jobs(20, RequestDisk=10)).capacity().usable_cores == 4
