"""Which QoS class a job gets, and whether the class accepts it."""

import math
from dataclasses import dataclass
from enum import StrEnum

from poolpolicy.core.units import duration
from sites.policy.pool import PoolPolicy, QosPolicy

QosReason = StrEnum("QosReason", "NO_QOS NO_USER UNKNOWN_QOS NOT_AUTHORIZED WRONG_KIND TIME_OUT_OF_RANGE")


@dataclass(frozen=True)
class QosVerdict:
    qos: str | None
    reason: QosReason | None
    message: str

    @property
    def accepted(self) -> bool:
        return self.reason is None


def judge(
    pool: PoolPolicy, *, user: str | None, gpu: bool | None, minutes: float | None, qos: str | None
) -> QosVerdict:
    if not pool.classes:
        return QosVerdict(None, None, "No class is defined, so every job is accepted.")
    gpu, minutes = bool(gpu), pool.default_minutes if minutes is None else minutes
    length = "whose time is not a number" if math.isnan(minutes) else f"of {span(minutes)}"
    job = f"{'GPU' if gpu else 'CPU'} job {length}"
    name = qos or automatic_class(pool, gpu, minutes)

    def refusal(reason: QosReason, cause: str) -> QosVerdict:
        return QosVerdict(name, reason, f"{cause} {_way_out(pool, user, gpu, minutes)}")

    if name is None:
        return refusal(QosReason.NO_QOS, f"No automatic class takes a {job}.")
    if not user:
        return QosVerdict(name, QosReason.NO_USER, "The job has no user. Give one.")
    if (chosen := next((each for each in pool.classes if each.name == name), None)) is None:
        return refusal(QosReason.UNKNOWN_QOS, f"There is no class {name}.")
    if reason := objection(chosen, user, gpu, minutes):
        causes = {
            QosReason.NOT_AUTHORIZED: f"{user} is not on the list of class {name}.",
            QosReason.WRONG_KIND: f"Class {name} takes only {chosen.kind.upper()} jobs, and this is a {job}.",
            QosReason.TIME_OUT_OF_RANGE: f"Class {name} takes {time_range(chosen)}, and this is a {job}.",
        }
        return refusal(reason, causes[reason])
    return QosVerdict(name, None, f"Class {name} accepts this {job}.")


def automatic_classes(pool: PoolPolicy, gpu: bool) -> list[QosPolicy]:
    """Returns the classes for jobs that name none, in the order in which they are tried."""
    fitting = (each for each in pool.classes if each.automatic and each.takes_kind(gpu))
    return sorted(fitting, key=lambda each: (each.max_minutes, each.name))


def automatic_class(pool: PoolPolicy, gpu: bool, minutes: float) -> str | None:
    return next((each.name for each in automatic_classes(pool, gpu) if minutes <= each.max_minutes), None)


def objection(qos: QosPolicy, user: str, gpu: bool, minutes: float) -> QosReason | None:
    if not qos.users.holds(user):
        return QosReason.NOT_AUTHORIZED
    if qos.unlimited:
        return None
    if not qos.takes_kind(gpu):
        return QosReason.WRONG_KIND
    return None if qos.min_minutes < minutes <= qos.max_minutes else QosReason.TIME_OUT_OF_RANGE


def span(minutes: float) -> str:
    """Returns the time in exact words, since a job one minute over a limit must not read as equal to it."""
    days, rest = divmod(round(minutes * 60), 86400)
    if days >= 2 and rest % 3600:
        return f"{days} d {duration(rest)}"
    return duration(minutes * 60) if minutes else "0 min"


def time_range(qos: QosPolicy) -> str:
    if qos.unlimited:
        return "any time"
    return f"{f'over {span(qos.min_minutes)} and ' if qos.min_minutes else ''}up to {span(qos.max_minutes)}"


def _way_out(pool: PoolPolicy, user: str | None, gpu: bool, minutes: float) -> str:
    if accepting := [each.name for each in pool.classes if not objection(each, user or "", gpu, minutes)]:
        return f"It would be accepted in {', '.join(accepting)}."
    usable = [each for each in pool.classes if objection(each, user or "", gpu, each.max_minutes) is None]
    if not usable:
        return "No class takes such a job from this user; ask a coordinator for access."
    return f"Such a job may use {', '.join(f'{each.name} ({time_range(each)})' for each in usable)}."
