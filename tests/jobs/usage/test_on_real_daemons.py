"""Usage and a budget on a real pool, against the schedd's own history."""

import pytest
from django.utils import timezone

from jobs.services.usage import record_usage
from poolpolicy.core.condor.daemons.client import read_pool
from poolpolicy.core.pool import polling, snapshots
from sites.services.polls.current_slots import current_slots
from sites.services.windows import end_spent_windows
from tests.bench.pool import IDLE
from tests.bench.waiting import wait_for
from tests.sites.nodes.preflight.lab import Lab
from tests.sites.rules.policies import PRODUCTION
from tests.stored import add, later, read


def test_usage_is_within_five_percent_of_the_history_and_a_budget_ends_its_window(pool, api, settings):
    settings.POLL_SECONDS = 10
    lab = Lab(pool, api)
    lab.add_sites({"n": {"config": "NUM_CPUS = 12"}})
    lab.publish("pool", stamps_in_history=True)
    lab.deliver_pool("schedd")
    lab.publish("n")
    dates = {"starts": later(0), "ends": later(5), "reason": "A campaign", "core_hours": 0.05}
    window = add(api, "windows", site=int(lab.route("n").rpartition("/")[2]), tier="restricted", **dates)
    lab.deliver("n")

    def poll():
        polling.store(read_pool([pool.address], timeout=20), timezone.now())
        record_usage(current_slots(), snapshots.latest())
        end_spent_windows()
        return not pool.ads("condor_q", "prod") and not snapshots.latest().slots.has("JobId").any()

    poll()
    outsider = pool.submit("alice")
    for number in range(8):
        pool.submit("prod", f"{PRODUCTION}\narguments = {40 + 2 * number}\nrequest_cpus = {1 + number % 2}")
    wait_for(poll, "the jobs to end", seconds=150, interval=1)

    history = wait_for(lambda: len(found := pool.ads("condor_history")) == 8 and found, "the history")
    expected = sum(job["RemoteWallClockTime"] * job["RequestCpus"] for job in history) / 3600
    [row] = read(api, "usage", by="user,tier")["results"]
    print(f"Recorded {row['core_hours']:.4f} core-hours, against {expected:.4f} in the history.")
    assert (row["tier"], row["core_hours"]) == ("restricted", pytest.approx(expected, rel=0.05))
    assert {job["MachineAttrPoolPolicyTier0"] for job in history} == {"restricted"}

    spent = read(api, f"windows/{window['id']}")
    assert spent["state"] == "spent" and spent["core_hours_overrun"] > 0 and pool.status(outsider) == IDLE
    lab.deliver("n")
    pool.wait_until_running(outsider)
