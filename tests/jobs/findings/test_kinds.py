"""Each kind of finding where it opens, and a near miss where it must not."""

import re
import subprocess
import time
from pathlib import Path

import pytest

from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.condor.daemons.client import Failure
from poolpolicy.core.findings.models import Message
from poolpolicy.core.publishing import delivery
from poolpolicy.core.publishing.models import Target
from sites.models import Block, Group, Window
from tests.bench.programs import require_program
from tests.jobs.ads import jobs, slot
from tests.sites.services.everyday.people import person, published_site
from tests.stored import add, check_poll, later, read

HEALTHY = [slot(f"n{number}", RecentJobStarts=2) for number in range(4)]


def found(api, **query):
    return [(each["kind"], each["subject"]) for each in read(api, "findings", **query)["results"]]


def message(api):
    return read(api, "findings")["results"][0]["message"]


def runs(node, count, seconds, code=0, owner="alice", cluster=1):
    ad = {"LastRemoteHost": f'"slot1_1@{node}"', "RemoteWallClockTime": seconds, "ExitCode": code}
    return jobs(count, owner=owner, JobStatus=4, GlobalJobId=f'"s#{cluster}.0#1"', **ad)


def test_a_healthy_pool_shows_none(api):
    check_poll(HEALTHY, jobs(50))
    assert found(api) == []


@pytest.mark.parametrize(
    ("history", "is_sick"),
    [
        ([], True),
        (runs("x", 31, 0, 1) + runs("n1", 4, 600), True),
        (runs("x", 31, 1) + runs("n1", 4, 600), True),
        (runs("x", 31, 0, 1) + runs("n1", 4, 3, cluster=2), True),
        (runs("x", 31, 1), False),
        (runs("x", 31, 1) + runs("n1", 4, 600, cluster=2), False),
        (runs("x", 31, 1, 1) + runs("n1", 4, 1, 1), False),
    ],
    ids=["no history", "fails", "ends early", "fails short jobs", "short", "short and long", "fail everywhere"],
)
def test_a_node_is_a_black_hole_unless_its_jobs_are_short_everywhere(api, monkeypatch, history, is_sick):
    monkeypatch.setattr("jobs.services.checks.daemons.read_history", lambda *_, **__: {"s": AdTable.from_ads(history)})
    check_poll([*HEALTHY, slot("x", RecentJobStarts=31)])
    assert found(api) == [("black_hole", "x")] * is_sick


def test_nodes_that_all_run_short_jobs_are_no_black_holes(api):
    check_poll([slot(f"n{number}", RecentJobStarts=300 + 100 * number) for number in range(4)])
    assert found(api) == []


def test_five_hundred_sick_nodes_are_one_finding_whose_button_blocks_them(api, client, coordinator):
    sick = [slot(f"x{number}", RecentJobStarts=99) for number in range(500)]
    check_poll([*(slot(f"n{number}") for number in range(600)), *sick])
    assert found(api) == [("black_hole", "A")]
    check_poll([*HEALTHY, *sick[:1]])
    client.force_login(coordinator)
    client.post(f"/findings/{read(api, 'findings')['results'][0]['id']}/", {"block": ""})
    assert [block.machine for block in Block.objects.all()] == ["x0"]


def held(count, owner="alice", code=13, ago=60, **more):
    hold = {"HoldReasonCode": code, "HoldReason": '"No such file"', "EnteredCurrentStatus": int(time.time()) - ago}
    return jobs(count, owner=owner, JobStatus=5, **hold, **more)


def test_a_wave_of_holds_is_its_users_or_its_sites(api):
    at_a = [job for owner in "bcd" for job in held(4, owner, 6, LastRemoteHost='"slot1_1@n1"')]
    check_poll(HEALTHY, [*held(9, "few"), *held(50, "old", ago=9000), *held(50, "meant", 1)])
    assert found(api) == []
    check_poll(HEALTHY, [*held(12), *at_a])
    assert sorted(found(api)) == [("hold_wave", "A"), ("hold_wave", "alice")]


def test_a_job_that_dies_again_and_again_is_found_and_one_that_pilots_evict_is_not(api):
    check_poll(HEALTHY, jobs(1, NumJobStarts=9, RemoteWallClockTime=90_000))
    assert found(api) == []
    check_poll(HEALTHY, jobs(1, NumJobStarts=9, ExitCode=127))
    assert found(api) == [("restart_loop", "alice")]


def test_many_jobs_that_can_never_run_are_found_and_a_few_are_not(api):
    check_poll(HEALTHY, jobs(9, 99_000))
    assert found(api) == []
    check_poll(HEALTHY, jobs(10, 99_000))
    assert found(api) == [("never", "alice")] and "request_memory" in message(api)


def pieces(age=3600, **usage):
    claim = {
        "State": '"Claimed"',
        "Activity": '"Busy"',
        "RemoteUser": '"alice@lab"',
        "JobStart": int(time.time()) - age,
    }
    kind = {"PartitionableSlot": "false", "DynamicSlot": "true"}
    return [
        slot("n", 32, 48_000, Cpus=20, Memory=0),
        *(slot("n", 2, 8000, Name=f'"slot1_{n}@n"', **kind, **claim, **usage) for n in range(6)),
    ]


@pytest.mark.parametrize(
    ("slots", "words"),
    [
        (pieces(MemoryUsage=500, CpusUsage=2), "strands 20 idle cores"),
        (pieces(MemoryUsage=7000, CpusUsage=0.3), "strands 6 cores"),
        (pieces(MemoryUsage=5000, CpusUsage=1.8), ""),
        (pieces(60, MemoryUsage=5, CpusUsage=0), ""),
        (pieces(), ""),
    ],
)
def test_asking_for_far_more_than_is_used_is_found_with_the_cores_that_it_strands(api, slots, words):
    check_poll(slots)
    assert found(api) == [("over_request", "alice")] * bool(words)
    assert not words or words in message(api)


def test_policy_is_found_not_enforced_only_once_it_has_had_time_to_arrive(api, monkeypatch):
    add(api, "blocks", site=published_site(api, "A", tier="restricted")["id"], minutes=60, reason="x")
    check_poll(HEALTHY)
    assert found(api) == []
    for name in ("STUCK_SECONDS", "BLOCK_SECONDS"):
        monkeypatch.setattr(f"jobs.services.policy_checks.{name}", -1)
    check_poll(HEALTHY)
    assert found(api) == [("not_enforced", "A")] * 2


def test_a_delivery_is_found_while_it_fails(api, tmp_path):
    add(api, "targets", site=published_site(api, "A")["id"], path=str(tmp_path))
    check_poll([])
    assert found(api) == []
    (tmp_path / "zz-poolpolicy.conf").write_text("Not ours")
    delivery.deliver(Target.objects.get().pk, lambda *_: None)
    check_poll([])
    assert found(api) == [("delivery", "A")]


def test_a_held_back_source_and_a_budget_are_found(api):
    add(api, "groups", name="g")
    site = published_site(api, "B")
    add(api, "windows", site=site["id"], tier="open", starts=later(-1), ends=later(1), core_hours=100, reason="x")
    Window.objects.update(core_hours_used=79)
    check_poll([])
    assert found(api) == []
    Window.objects.update(core_hours_used=80), Group.objects.update(held_back="It would remove everyone.")
    check_poll([])
    assert sorted(found(api)) == [("budget", "B"), ("source", "g")]


def test_a_finding_opens_once_keeps_its_acknowledgement_and_waits_for_a_silent_schedd(api):
    def polls(count, queue=(), **reading):
        for _ in range(count):
            check_poll(HEALTHY, queue, **reading)

    polls(2, held(12)), polls(2), polls(1, held(12))
    [finding] = read(api, "findings")["results"]
    assert person("vic", "viewer").post(f"/api/v1/findings/{finding['id']}/acknowledge/").status_code == 403
    api.post(f"/api/v1/findings/{finding['id']}/acknowledge/", {"note": "Told her"})

    silent = (Failure("schedd", "submit", "Schedd submit does not answer."),)
    polls(2, failures=silent)
    assert found(api) == []
    polls(3, failures=silent)
    assert (found(api), found(api, state="acknowledged")) == ([("silent", "the pool")], [("hold_wave", "alice")])
    polls(3)
    assert (found(api), len(found(api, state="resolved"))) == ([], 2)

    # One that has come back must stay away for longer.
    polls(1, held(12)), polls(5)
    assert found(api) == [("hold_wave", "alice")]


def test_a_check_that_fails_stops_no_other_and_resolves_nothing(api, monkeypatch):
    check_poll(HEALTHY, held(12))
    monkeypatch.setattr("jobs.services.checks.hold_waves", lambda *_: 1 / 0)
    for _ in range(4):
        check_poll(HEALTHY, jobs(10, 99_000))
    assert sorted(found(api)) == [("hold_wave", "alice"), ("never", "alice")]


def test_promtool_accepts_the_rules_and_each_metric_in_them_exists(api):
    rules = Path(__file__).parents[3] / "deploy" / "prometheus-rules.yml"
    subprocess.run(
        [require_program("promtool", "On Debian: apt-get install prometheus"), "check", "rules", rules], check=True
    )
    assert all(
        f"# TYPE {name} " in api.get("/metrics").text for name in re.findall(r"poolpolicy_\w+", rules.read_text())
    )


def with_history(monkeypatch, history):
    monkeypatch.setattr("jobs.services.checks.daemons.read_history", lambda *_, **__: {"s": AdTable.from_ads(history)})


@pytest.mark.parametrize(("cluster", "severity"), [(1, "critical"), (2, "warning")])
def test_a_large_black_hole_is_found_and_is_critical_if_the_jobs_are_ruled_out(api, monkeypatch, cluster, severity):
    with_history(monkeypatch, runs("x", 31, 0, 1) + runs("n1", 4, 600, cluster=cluster))
    check_poll([*(slot(f"n{number}") for number in range(4)), slot("x", 128, RecentJobStarts=31)])
    assert [each["severity"] for each in read(api, "findings")["results"]] == [severity]


def test_a_black_hole_stays_while_the_schedd_that_showed_it_is_silent(api, monkeypatch):
    slots = [*HEALTHY, slot("x", 8, RecentJobStarts=20)]
    with_history(monkeypatch, runs("x", 20, 0, 1) + runs("n1", 4, 600))
    check_poll(slots)
    with_history(monkeypatch, [])
    for _ in range(4):
        check_poll(slots, failures=(Failure("schedd", "s", "Schedd s does not answer."),))
    assert ("black_hole", "x") in found(api)


def test_black_holes_that_spread_and_shrink_are_never_called_resolved(api):
    add(api, "webhooks", url="https://chat.example.org/hook")
    for count in (1, 3, 4, 4, 4, 4, 2, 2, 2, 2):
        healthy = [slot(f"n{number}") for number in range(9)]
        check_poll([*healthy, *(slot(f"x{number}", RecentJobStarts=99 * (number < count)) for number in range(4))])
    assert list(Message.objects.values_list("type", flat=True)) == ["finding.opened"] * 3
    assert sorted(found(api)) == [("black_hole", "x0"), ("black_hole", "x1")]


def test_a_wave_of_holds_lasts_while_its_jobs_are_held(api):
    for ago in (60, 9000, 9000, 9000, 9000):
        check_poll(HEALTHY, held(12, ago=ago))
    assert "still on hold" in message(api)
