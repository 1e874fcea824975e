"""Which settings, as a daemon tells them, conflict with which policy."""

import pytest

from sites.nodes.preflight.judging import conflicts_with
from sites.nodes.preflight.own_config import DaemonKind, OwnConfig
from sites.policy.site import LayoutPolicy, SitePolicy
from sites.policy.who import Who
from tests.sites.rules.policies import PREFERRED

WAITS = SitePolicy("k", "A", PREFERRED)
LISTS = SitePolicy("k", "A", allowed_users=Who.of("alice"))
HIDES = SitePolicy("k", "A", layout=LayoutPolicy(hide_gpus=True))
PAIRS = SitePolicy("k", "A", layout=LayoutPolicy("suspendable"))
RUNS_A_LAYOUT = {"POOLPOLICY_HIDES_GPUS": "", "POOLPOLICY_CORES": ""}


@pytest.mark.parametrize(
    ("policy", "knobs", "named"),
    [
        (WAITS, {"MAXJOBRETIREMENTTIME": "3600", "PREEMPT": "TotalJobRunTime > 36000"}, []),
        (WAITS, {"MAXJOBRETIREMENTTIME": "60", "PREEMPT": "TotalJobRunTime > 72*60*60"}, []),
        (WAITS, {"MAXJOBRETIREMENTTIME": "24*3600", "PREEMPT": "TotalJobRunTime > 24*3600"}, ["PREEMPT"]),
        (WAITS, {"SLOT_TYPE_1_PREEMPT": 'Activity == "Busy" && time() > 1'}, ["SLOT_TYPE_1_PREEMPT"]),
        (LISTS, {"START": "True", "SLOT_TYPE_41_START": "true"}, ["SLOT_TYPE_41_START"]),
        (LISTS, {"START": "True", "SLOT_TYPE_12_START": "(True) && Cpus > 1"}, []),
        (HIDES, {"SLOT_TYPE_1": "cpus=1, GPUs=1", **RUNS_A_LAYOUT}, []),
        (HIDES, {"SLOT_TYPE_1": "cpus=1, GPUs=1", "POOLPOLICY_HIDES_GPUS": ""}, ["SLOT_TYPE_1"]),
        (PAIRS, {"PREEMPT_VANILLA": 'Activity != "Busy"'}, ["PREEMPT_VANILLA"]),
    ],
)
def test_the_knobs_that_are_named(policy, knobs, named):
    assert [conflict.knob for conflict in conflicts_with(policy, DaemonKind.NODE, OwnConfig(knobs))] == named
