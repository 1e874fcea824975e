"""The attributes that users write in submit files. Read from the environment, since `explain` runs without Django."""

import os
import re


def _name(variable: str, default: str) -> str:
    name = os.environ.get(variable, "").strip() or default
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,63}", name):
        raise ValueError(f"{variable} is {name!r}. Set it to a ClassAd attribute name, such as {default}.")
    return name


HIGH_PRIORITY = _name("POOLPOLICY_HIGH_PRIORITY_ATTRIBUTE", "IsHighPriorityJob")
QOS = _name("POOLPOLICY_QOS_ATTRIBUTE", "QoS")
RUNTIME = _name("POOLPOLICY_RUNTIME_ATTRIBUTE", "MaxRuntime")

# A job's run time is the first of these that it has. Each comes with its unit, in seconds.
RUNTIMES = (("JOB_EXPECTED_MAX_LIFETIME", 1), (RUNTIME, 1), ("MaxWallTimeMins", 60))
