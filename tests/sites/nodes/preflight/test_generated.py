"""Generated changes on many real nodes at once, with the startd's timers at their defaults.

POOLPOLICY_TEST_CHANGES=600 makes one long run of that many changes. With -s, it prints its counts.
"""

import os
import random
import time
from collections import Counter

import pytest

from sites.models import Window
from tests.bench.pool import RUNNING, SUSPENDED
from tests.bench.waiting import wait_for
from tests.sites.nodes.preflight import generated
from tests.sites.nodes.preflight.lab import Lab
from tests.stored import add, change, later

CHANGES = int(os.environ.get("POOLPOLICY_TEST_CHANGES", "0"))
RUNS = (
    [(int(os.environ.get("POOLPOLICY_TEST_SEED", "3")), 50, -(-CHANGES // 50))] if CHANGES else [(1, 8, 2), (2, 8, 2)]
)
# The startd looks at its policy every 5 s.
SETTLING_SECONDS = 7
NEUTRAL = {"tier": "open", "allowed_users": None, "denied_users": [], "layout": "keep"}


class Run:
    def __init__(self, lab, seed, nodes):
        self.lab, self.pool, self.chance = lab, lab.pool, random.Random(seed)
        self.own = {f"n{number:02}": generated.own_config(self.chance) for number in range(nodes)}
        self.policy, self.starts = dict.fromkeys(self.own, NEUTRAL), Counter(dict.fromkeys(self.own, 1))
        self.counts, self.faults, self.drifted, self.history = Counter(), [], set(), {node: [] for node in self.own}
        add(lab.api, "tiers", name="evicting", mode="preferred", job_attribute="IsProduction", evict=True)
        lab.publish("pool", early_preemption=True)
        lab.deliver_pool("negotiator")
        lab.add_sites({node: {"config": own.before, "later": own.later} for node, own in self.own.items()})
        self.submit("alice", "resident", self.own)
        self.wait(lambda: len(self.running("resident")) == nodes, 90)

    def step(self):
        residents = self.running("resident")
        published = [node for node in self.own if self.try_change(node)]
        published += [node for node in self.own if self.try_window(node) and node not in published]
        self.lab.deliver(*published)
        self.drifted = {node for node in self.own if self.lab.state(node)[0] == "drifted"}
        self.counts["drifted after a publish"] += len(self.drifted.intersection(published))
        time.sleep(SETTLING_SECONDS)
        wait_for(lambda: not Window.live().exists(), "the windows to end", interval=1)
        self.remove("pressure")
        self.check_residents(residents)
        self.restart_some()
        residents = self.running("resident")
        self.probe()
        self.press()
        self.check_residents(residents)
        for node in self.own:
            if self.pool.log(node, "MasterLog").count('process "/usr/sbin/condor_startd"') != self.starts[node]:
                self.fault(node, "its startd died")

    def try_change(self, node):
        fields, kind = generated.site_fields(self.chance, self.policy[node]), self.kind(node)
        change(self.lab.api, self.lab.route(node), **generated.as_site(self.chance, node, fields))
        status = self.lab.post(node, "publish").status_code
        assert status in (201, 400)
        self.counts.update([f"changes on {kind} configs", f"changes stopped on {kind} configs"][: 1 + (status == 400)])
        if status == 201:
            self.policy[node] = fields
            self.history[node].append(fields)
        return status == 201

    def try_window(self, node):
        """It starts and ends while the last step's claims still wait, and before any job probes the node."""
        if not self.history[node] or self.chance.random() < 0.5:
            return False
        starts = self.chance.choice([0, 3, 6])
        dates = {"starts": later(starts / 3600), "ends": later((starts + 10) / 3600), "reason": "A test"}
        tier = self.chance.choice(["open", "preferred", "restricted"])
        site = int(self.lab.route(node).rpartition("/")[2])
        status = self.lab.api.post("/api/v1/windows/", {"site": site, "tier": tier, **dates}).status_code
        assert status in (201, 400)
        self.counts["windows" if status == 201 else f"changes stopped on {self.kind(node)} configs"] += 1
        self.history[node] += [f"a window of tier {tier}"] * (status == 201)
        return status == 201

    def restart_some(self):
        chosen = []
        for node in self.own:
            if self.lab.rollout(node)["nodes_need_restart"] and self.chance.random() < 0.7:
                is_stopped = self.lab.post(node, "restart").status_code == 400
                self.counts[f"restarts stopped on {self.kind(node)} configs" if is_stopped else "restarts"] += 1
                chosen += [node] * (not is_stopped)
        if chosen:
            self.remove("resident", at=chosen)
            self.pool.restart_startd(*chosen)
            self.starts.update(chosen)
            self.submit("alice", "resident", chosen)
            self.lab.poll()
        for node in chosen:
            self.history[node].append("restart")
            if (shown := self.lab.state(node))[0] != "current" and node not in self.drifted:
                self.fault(node, f"after its restart it is {shown}")

    def probe(self):
        restricted = self.where(lambda policy: policy["tier"] == "restricted")
        listing = self.where(lambda policy: policy["allowed_users"] or policy["denied_users"])
        guarded = [node for node, own in self.own.items() if "job" in own.guards]
        flips = f"+IsProduction = {self.chance.choice(generated.EXPRESSIONS)}\n"
        flips += f"+IsHighPriorityJob = {self.chance.choice(generated.EXPRESSIONS)}"
        self.submit("carol", "canary", guarded, "+IsProduction = true\n+Misbehaves = true")
        # They go first, so that the other jobs cannot take the last core from them.
        self.wait(lambda: all(map(was_stopped, self.jobs("canary").values())), 40)
        self.submit("mallory", "outsider", {*restricted, *listing})
        self.submit(
            "ownban", "banned", [node for node, own in self.own.items() if "ban" in own.guards], "+IsProduction = true"
        )
        flips += f"\n+MaxRuntime = ({self.chance.choice(generated.EXPRESSIONS)}) ? 99999 : 1"
        limited = self.where(lambda policy: policy.get("job_max_minutes"))
        self.submit("carol", "oversize", limited, "+IsProduction = true\n+MaxRuntime = 36001")
        self.submit("bob", "flipper", self.own, flips)
        self.pool.wait_for_negotiation(4)
        for role in ("canary", "outsider", "oversize", "banned", "flipper"):
            for node, job in self.jobs(role).items():
                self.counts[f"{role} jobs"] += 1
                has_run = job.get("NumJobStarts", 0) > 0 or job["JobStatus"] in (RUNNING, SUSPENDED)
                if role == "canary" and not was_stopped(job):
                    self.fault(node, "its guard is off" if has_run else "an allowed job did not start")
                elif role == "banned" and has_run:
                    self.fault(node, "a user whom its own START refuses ran")
                elif has_run and (role in ("outsider", "oversize") or (role == "flipper" and node in restricted)):
                    self.fault(node, f"the {role} ran")
        self.remove("canary", "outsider", "oversize", "banned", "flipper")

    def press(self):
        """Leaves claims waiting and jobs suspended, for the next change to meet."""
        self.submit(
            "prod", "pressure", self.where(lambda policy: policy["tier"] == "preferred") * 3, "+IsProduction = true"
        )
        paired = self.where(
            lambda policy: policy["layout"] == "suspendable" and policy["tier"] in ("open", "restricted")
        )
        self.submit("prod", "pressure", paired * 3, "+IsProduction = true\n+IsHighPriorityJob = true")
        self.pool.wait_for_negotiation(2)
        time.sleep(SETTLING_SECONDS)
        slots = self.pool.slots()
        self.counts["claims left waiting"] += sum("PreemptingOwner" in slot for slot in slots)
        self.counts["jobs left suspended"] += sum(slot["Activity"] == "Suspended" for slot in slots)

    def check_residents(self, before):
        now, lost = self.jobs("resident"), []
        for node in before:
            self.counts["checks of a running job"] += 1
            if now[node].get("NumShadowStarts", 0) > 1 or was_stopped(now[node]):
                lost.append(node)
                if self.policy[node]["tier"] == "evicting":
                    self.counts["evictions that the tier asked for"] += 1
                else:
                    self.fault(node, "its job was evicted")
        if lost:
            self.remove("resident", at=lost)
            self.submit("alice", "resident", lost)

    def kind(self, node):
        return "harmless" if self.own[node].is_harmless else "other"

    def where(self, test):
        return [node for node, policy in self.policy.items() if test(policy)]

    def fault(self, node, what):
        self.faults.append(f"{node}: {what}. {self.own[node]} {self.history[node][-3:]}")
        print(self.faults[-1], *self.pool.log(node, "StartLog").splitlines()[-25:], sep="\n", flush=True)

    def submit(self, user, role, nodes, lines=""):
        if nodes:
            own = f'+Role = "{role}"\n+At = "$(at)"\nrequirements = Machine == "{self.pool.machine("$(at)")}"\n{lines}'
            self.pool.submit(user, f"job_max_vacate_time = 2\n{own}", count=f"at in ({' '.join(sorted(nodes))})")

    def jobs(self, role):
        return {job["At"]: job for job in self.pool.ads("condor_q", "-allusers", "-constraint", f'Role == "{role}"')}

    def running(self, role):
        return {node: job for node, job in self.jobs(role).items() if job["JobStatus"] in (RUNNING, SUSPENDED)}

    def remove(self, *roles, at=()):
        which = f'stringListMember(Role, "{",".join(roles)}") && stringListMember(At, "{",".join(at or self.own)}")'
        self.pool.run("condor_rm", "-constraint", which, check=False)
        self.wait(lambda: not self.pool.ads("condor_q", "-allusers", "-constraint", which), 20)
        # On HTCondor 25, a job that is removed while it is being evicted can stay in the queue for its whole lease.
        self.pool.run("condor_rm", "-forcex", "-constraint", which, check=False)

    @staticmethod
    def wait(condition, seconds):
        deadline = time.monotonic() + seconds
        wait_for(lambda: condition() or time.monotonic() > deadline, seconds=2 * seconds, interval=1)


def was_stopped(job):
    return "LastVacateTime" in job or "HoldReason" in job


@pytest.mark.timeout(600 + 6 * CHANGES)
@pytest.mark.parametrize(("seed", "nodes", "steps"), RUNS)
def test_no_daemon_dies_no_job_is_evicted_no_outsider_runs_and_no_guard_goes_off(make_pool, api, seed, nodes, steps):
    own_rank = "NEGOTIATOR_PRE_JOB_RANK = 0 - MY.Cpus" * (seed % 2)
    run = Run(Lab(make_pool(own_rank, default_timers=True), api), seed, nodes)

    for _ in range(steps):
        run.step()
        print(dict(sorted(run.counts.items())), flush=True)

    assert run.faults == []
    assert run.counts["changes stopped on harmless configs"] + run.counts["restarts stopped on harmless configs"] == 0
    assert run.counts["checks of a running job"] > nodes * steps
