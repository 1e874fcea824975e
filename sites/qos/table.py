"""The QoS classes as a whole: what is amiss with them, and where each lies on a time axis."""

import math
from dataclasses import dataclass

from sites.policy.pool import PoolPolicy, QosPolicy
from sites.qos.verdict import automatic_classes, span

_MARKS = (10, 60, 360, 1440, 2880, 10080, 43200, 129600, 525600, 5256000)


def qos_cautions(pool: PoolPolicy) -> list[str]:
    if not pool.classes:
        return []
    cautions = [f"Nobody can use class {qos.name}: its list is empty." for qos in pool.classes if qos.users.is_nobody]
    for gpu, kind in ((False, "CPU"), (True, "GPU")):
        covered = 0
        for qos in automatic_classes(pool, gpu):
            if qos.min_minutes > covered and not qos.unlimited:
                gap = f"over {span(covered)} and up to" if covered else "of up to"
                cautions.append(f"Gap: a {kind} job {gap} {span(qos.min_minutes)} is refused unless it names a class.")
            covered = qos.max_minutes
        if not covered:
            cautions.append(f"No class is automatic for {kind} jobs, so one that names no class is refused.")
        elif pool.default_minutes > covered:
            cautions.append(f"The default time, {span(pool.default_minutes)}, is above every automatic {kind} class.")
    return cautions


@dataclass(frozen=True)
class Axis:
    """Logarithmic, since classes run from minutes to years. Places are in per cent."""

    longest: int

    def place(self, minutes: int) -> float:
        return round(100 * math.log1p(minutes / 30) / math.log1p(self.longest / 30), 2)

    def bar(self, qos: QosPolicy) -> tuple[float, float]:
        """Its start and its width."""
        start, end = (0, self.longest) if qos.unlimited else (qos.min_minutes, qos.max_minutes)
        return self.place(start), round(self.place(end) - self.place(start), 2)

    @property
    def marks(self) -> list[tuple[float, str]]:
        return [(self.place(minutes), span(minutes)) for minutes in _MARKS if 4 < self.place(minutes) <= 100]


def axis_of(pool: PoolPolicy) -> Axis:
    return Axis(max((qos.max_minutes for qos in pool.classes), default=1))
