import pytest

from tests.jobs.ads import analysed, jobs, slot
from tests.stored import read, store_poll

HIGH = {"IsHighPriorityJob": "true"}


def node(*claimed):
    """Two pairs by the common recipe: slots 1 and 2 are low, and 4 and 3 their partners."""
    states = {
        n: "Claimed" if n in claimed else "Owner" if n < 3 and 5 - n in claimed else "Unclaimed" for n in range(1, 5)
    }
    return [
        slot(
            "m",
            cpus=1,
            Name=f'"slot{n}@m"',
            SlotID=n,
            PartitionableSlot="false",
            State=f'"{states[n]}"',
            Activity='"Suspended"' if n < 3 and {n, 5 - n} <= set(claimed) else '"Idle"',
            EnteredCurrentActivity=1,
            IsHighPrioritySlot="SlotID > 2",
            Start="IsHighPrioritySlot == (TARGET.IsHighPriorityJob =?= true) && (IsHighPrioritySlot || "
            'eval(strcat("slot", 5 - SlotID, "_State")) != "Claimed")',
            **{f"slot{other}_State": f'"{state}"' for other, state in states.items()},
        )
        for n in states
    ]


@pytest.mark.parametrize(
    ("claimed", "queue", "idle", "usable", "unplaced"),
    [
        ((), [], 2, 0, 0),
        ((), jobs(5), 2, 2, 3),
        ((), jobs(1, **HIGH), 2, 1, 0),
        ((), jobs(2, **HIGH) + jobs(1, cluster=2), 2, 2, 1),
        ((1,), jobs(5), 1, 1, 4),
        ((1, 2), jobs(1, **HIGH), 0, 0, 0),
        ((4,), jobs(5), 1, 1, 4),
    ],
)
def test_a_paired_core_counts_once_and_only_when_neither_slot_is_claimed(claimed, queue, idle, usable, unplaced):
    capacity = analysed(node(*claimed), queue).capacity()
    assert (capacity.idle_cores, capacity.usable_cores, capacity.unplaced_jobs) == (idle, usable, unplaced)
    assert sum(capacity.stranded.values()) == idle - usable


def test_why_idle_says_when_the_partner_slot_is_busy():
    job = analysed(node(1, 3, 4), jobs()).job(0)
    assert (job.verdict, job.reason) == ("waiting", "partner_busy")


def test_pairs_that_were_set_up_by_hand_are_recognised(api):
    store_poll(node(1, 4))
    first, second = read(api, "pairs")["results"]
    assert [(pair["low"]["name"], pair["high"]["name"]) for pair in (first, second)] == [
        ("slot1@m", "slot4@m"),
        ("slot2@m", "slot3@m"),
    ]
    assert (first["suspended_seconds"] > 0, second["suspended_seconds"]) == (True, None)
