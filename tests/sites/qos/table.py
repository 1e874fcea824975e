"""The sample classes, and the table of what each job should get from them."""

import csv
import json
from pathlib import Path

from sites.policy.pool import PoolPolicy, QosPolicy
from sites.policy.who import EVERYONE, Who

HERE = Path(__file__).parent
CLASSES = HERE.parents[2] / "poolpolicy/demo/qos-classes.json"
TRUTH = HERE / "data/qos-truth.csv"


def sample_pool(**fields) -> PoolPolicy:
    """The policy that the truth table holds for, enforced, unless `fields` say otherwise."""
    classes = tuple(
        QosPolicy(**each | {"users": EVERYONE if each["users"] is None else Who.of(*each["users"])})
        for each in json.loads(CLASSES.read_text())
    )
    return PoolPolicy(**{"classes": classes, "default_minutes": 1, "qos_mode": "enforce"} | fields)


def truth_rows() -> list[dict]:
    with TRUTH.open(newline="") as file:
        return [
            {
                "user": row["user"] or None,
                "gpu": json.loads(row["gpu"] or "null"),
                "minutes": json.loads(row["minutes"] or "null"),
                "qos": row["requested"] or None,
                "accepted": json.loads(row["accepted"]),
                "expected_qos": row["qos"] or None,
                "reason": row["reason"] or None,
            }
            for row in csv.DictReader(file)
        ]
