"""The QoS section of the schedd's file: `verdict.judge` as a job transform, a submit requirement and a hold."""

from collections.abc import Iterable

from poolpolicy.condor.literals import quote
from sites.policy import PoolPolicy, QosPolicy, UserList
from sites.qos.verdict import automatic_classes, time_range
from sites.rules import user_is_in
from sites.submit_names import QOS, RUNTIME, RUNTIMES

# What the transform writes into a job's ad.
CLASS = "PoolPolicyQos"
SECONDS = "PoolPolicyQosSeconds"
GPU = "PoolPolicyQosGpu"
REASON = "PoolPolicyQosReason"
HOLD_AFTER = "PoolPolicyQosHoldAfter"
_DERIVED = (CLASS, SECONDS, GPU, REASON, HOLD_AFTER)

_NAME = "PoolPolicyQos"
_MACRO = "POOLPOLICY_QOS"
_USERS = f"{_MACRO}_USERS_"
_ON_LIST = "PoolPolicyQosOnList"
_SCHEDULER_UNIVERSE = 7


def qos_section(pool: PoolPolicy) -> str:
    if not pool.classes:
        return ""
    parts = [f"# QoS classes, in {pool.qos_mode} mode.\n{_settings(_classifying(pool))}", _transform(pool)]
    if _enforced(pool):
        protected = [QOS, *dict(RUNTIMES), "RequestGPUs", "JobCurrentStartDate", *_DERIVED]
        parts += [
            f"# Refuses at submit.\n{_settings(_refusing(pool))}\n{_append('SUBMIT_REQUIREMENT_NAMES', _NAME)}",
            f"# Holds a job that outruns its time.\n{_settings(_holding())}\n"
            + _append("SYSTEM_PERIODIC_HOLD_NAMES", _NAME),
            f"# Keeps condor_qedit from undoing either.\n{_append('PROTECTED_JOB_ATTRS', *protected)}\n"
            + _append("IMMUTABLE_JOB_ATTRS", "JobUniverse"),
        ]
    return "\n\n".join(parts)


def qos_macros(pool: PoolPolicy) -> list[str]:
    """Every expression of the section. The schedd skips a requirement that it cannot parse, and lets all jobs in."""
    if not pool.classes:
        return []
    return [*_classifying(pool), *(_refusing(pool) | _holding() if _enforced(pool) else ())]


def _enforced(pool: PoolPolicy) -> bool:
    return pool.qos_mode == "enforce"


def _settings(macros: dict[str, str]) -> str:
    return "\n".join(f"{name} = {value}" for name, value in macros.items())


def _append(setting: str, *names: str) -> str:
    return f"{setting} = $({setting}) {' '.join(names)}"


# Classifying


def _transform(pool: PoolPolicy) -> str:
    """Its expressions are macros, since only those can be checked before a schedd reads them."""
    steps = [
        # The submit file may have set these, or made an input depend on them.
        *(f"DELETE {attribute}" for attribute in _DERIVED),
        f"EVALMACRO PoolPolicyJudged $({_MACRO}_JUDGED)",
        "if $(PoolPolicyJudged)",
        f"  EVALSET {GPU} $({_MACRO}_GPU)",
        f"  EVALSET {SECONDS} $({_MACRO}_SECONDS)",
        f"  EVALSET {CLASS} $({_MACRO}_NAMED)",
        f"  EVALSET {CLASS} $({_MACRO}_CLASS)",
        # A transform is parsed anew for each job, so it reads the user list of that job's class alone.
        f"  EVALMACRO PoolPolicyNumber $({_MACRO}_NUMBER)",
        f"  EVALSET {REASON} $({_MACRO}_REASON_$(PoolPolicyNumber))",
        f"  EVALSET {HOLD_AFTER} $({_MACRO}_HOLD_AFTER)",
        *(f"  {step}" for step in _memberships(pool)),
        "endif",
    ]
    lines = [f"JOB_TRANSFORM_{_NAME} @=end", *(f"  {step}" for step in steps), "@end"]
    return "\n".join([*lines, _append("JOB_TRANSFORM_NAMES", _NAME)])


def _memberships(pool: PoolPolicy) -> list[str]:
    """Tells the refusal which lists hold the user: all the lists would be too long for one expression."""
    if not _enforced(pool):
        return []
    return [
        f"EVALMACRO PoolPolicyRefused $({_MACRO}_REFUSED)",
        "if $(PoolPolicyRefused)",
        *(f"  EVALSET {_ON_LIST}{number} $({_USERS}{number})" for number in _list_numbers(pool).values()),
        "endif",
    ]


def _classifying(pool: PoolPolicy) -> dict[str, str]:
    numbered = list(enumerate(pool.classes, 1))
    numbers = _list_numbers(pool)
    lists = {users: f"($({_USERS}{number}))" for users, number in numbers.items()}
    return {
        **{f"{_USERS}{number}": user_is_in(users, scope="") for users, number in numbers.items()},
        # DAGMan runs in the scheduler universe for as long as all its jobs take.
        f"{_MACRO}_JUDGED": f'unparse(JobUniverse) =!= "{_SCHEDULER_UNIVERSE}"',
        # An expression may be 0 now and 1 later.
        f"{_MACRO}_GPU": '!member(unparse(RequestGPUs), {"", "undefined", "0"})',
        f"{_MACRO}_SECONDS": _seconds(pool),
        f"{_MACRO}_NAMED": _named_class(),
        f"{_MACRO}_CLASS": (
            f'ifThenElse({CLASS} =!= "", {CLASS}, '
            f"ifThenElse({GPU}, {_automatic_class(pool, gpu=True)}, {_automatic_class(pool, gpu=False)}))"
        ),
        f"{_MACRO}_NUMBER": _sum(f"ifThenElse({CLASS} =?= {quote(qos.name)}, {number}, 0)" for number, qos in numbered),
        f"{_MACRO}_REASON_0": f'ifThenElse(isUndefined({CLASS}), "no_qos", "unknown_qos")',
        **{f"{_MACRO}_REASON_{number}": _objection(qos, lists) for number, qos in numbered},
        f"{_MACRO}_HOLD_AFTER": _hold_after(pool),
    }


def _list_numbers(pool: PoolPolicy) -> dict[UserList, int]:
    """Classes that have the same list share one copy."""
    lists = dict.fromkeys(qos.users for qos in pool.classes if qos.users is not None)
    return {users: number for number, users in enumerate(lists, 1)}


def _seconds(pool: PoolPolicy) -> str:
    """Undefined where the time is no number, which no range takes."""
    seconds = str(pool.default_minutes * 60)
    for name, unit in reversed(RUNTIMES):
        given = f"ifThenElse(isInteger({name}) || isReal({name}), {name} * {unit}, undefined)"
        seconds = f"ifThenElse(isUndefined({name}), {seconds}, {given})"
    return seconds


def _named_class() -> str:
    # Without its quotes, a name is a reference to nothing; unparse() recovers it.
    written = f'ifThenElse(isString({QOS}), {QOS}, ifThenElse(unparse({QOS}) == "undefined", "", unparse({QOS})))'
    return f'replaceAll("[^A-Za-z0-9_. -]", substr({written}, 0, 80), "?")'


def _automatic_class(pool: PoolPolicy, *, gpu: bool) -> str:
    """Counts the classes that are too short, since a chain of conditions would nest too deep."""
    classes = automatic_classes(pool, gpu)
    too_short = _sum(f"ifThenElse(({SECONDS} <= {qos.max_minutes * 60}) =?= true, 0, 1)" for qos in classes)
    return f"{_list([*(quote(qos.name) for qos in classes), 'undefined'])}[{too_short}]"


def _objection(qos: QosPolicy, lists: dict[UserList, str]) -> str:
    reason = "undefined"
    for code, test in reversed(_tests(qos, lists).items()):
        reason = f'ifThenElse({test}, {reason}, "{code}")'
    return reason


def _tests(qos: QosPolicy, lists: dict[UserList, str]) -> dict[str, str]:
    """What a job must pass, in order, under the reason that it gets if it fails. `lists` has each list's test."""
    tests = {} if qos.users is None else {"not_authorized": lists[qos.users]}
    if qos.unlimited:
        return tests
    if qos.kind != "any":
        tests["wrong_kind"] = f"{GPU} =?= {'true' if qos.kind == 'gpu' else 'false'}"
    in_range = f"({SECONDS} > {qos.min_minutes * 60} && {SECONDS} <= {qos.max_minutes * 60}) =?= true"
    return tests | {"time_out_of_range": in_range}


def _hold_after(pool: PoolPolicy) -> str:
    """Fixed at submit, so that a change of mode or classes puts no limit on a job that was queued without one."""
    if not _enforced(pool):
        return "undefined"
    unlimited = _list(quote(qos.name) for qos in pool.classes if qos.unlimited)
    return f"ifThenElse(identicalMember({CLASS}, {unlimited}), undefined, {SECONDS})"


# Refusing and holding


def _refusing(pool: PoolPolicy) -> dict[str, str]:
    # Asking for a class too refuses jobs, rather than admits them, if a later file drops the transform.
    accepted = f"isString(TARGET.{CLASS}) && isUndefined(TARGET.{REASON})"
    unclassified = (
        f"This schedd gave the job no QoS class. Ask its administrator to add {_NAME} to JOB_TRANSFORM_NAMES."
    )
    how = f' Set the class with +{QOS} = "NAME" and the time with +{RUNTIME} = SECONDS.'
    message = f'strcat({_cause(pool)}, " ", {_way_out(pool)}, {quote(how)})'
    return {
        f"{_MACRO}_REFUSED": f"isString({REASON})",
        f"{_MACRO}_JOB": (
            f'strcat(ifThenElse({GPU}, "GPU", "CPU"), " job ", '
            f'ifThenElse(isUndefined({SECONDS}), "whose time is not a number", strcat("of ", {_span(SECONDS)})))'
        ),
        f"SUBMIT_REQUIREMENT_{_NAME}": f"TARGET.JobUniverse =?= {_SCHEDULER_UNIVERSE} || ({accepted})",
        f"SUBMIT_REQUIREMENT_{_NAME}_REASON": f"ifThenElse(isString({REASON}), {message}, {quote(unclassified)})",
    }


def _cause(pool: PoolPolicy) -> str:
    job = f"$({_MACRO}_JOB)"
    other_kind = f'ifThenElse({GPU}, "CPU", "GPU")'
    ranges = _list(['""', *(quote(time_range(qos)) for qos in pool.classes)])
    causes = {
        "no_qos": f'"No automatic class takes a ", {job}',
        "unknown_qos": f'"There is no class ", {CLASS}',
        "not_authorized": f'User, " is not on the list of class ", {CLASS}',
        "wrong_kind": f'"Class ", {CLASS}, " takes only ", {other_kind}, " jobs, and this is a ", {job}',
        "time_out_of_range": f'"Class ", {CLASS}, " takes ", {ranges}[$({_MACRO}_NUMBER)], ", and this is a ", {job}',
    }
    cases = (f'ifThenElse({REASON} == "{code}", strcat({words}, "."), "")' for code, words in causes.items())
    return f"strcat({', '.join(cases)})"


def _way_out(pool: PoolPolicy) -> str:
    lists = {users: f"{_ON_LIST}{number}" for users, number in _list_numbers(pool).items()}
    accepting, usable = [], []
    for qos in pool.classes:
        tests = _tests(qos, lists)
        accepting.append((" && ".join(tests.values()) or "true", quote(qos.name)))
        tests.pop("time_out_of_range", None)
        usable.append((" && ".join(tests.values()) or "true", quote(f"{qos.name} ({time_range(qos)})")))
    return (
        f'(strcat("It would be accepted in ", {_joined(", ", accepting)}, ".") ?: '
        f'(strcat("Such a job may use ", {_joined(", ", usable)}, ".") ?: '
        '"No class takes such a job from this user; ask a coordinator for access."))'
    )


def _holding() -> dict[str, str]:
    # An owner can edit JobStatus, but a job that has a shadow is running whatever its ad says.
    executing = '("$(SUBSYSTEM)" == "SHADOW" || JobStatus == 2 || JobStatus == 7)'
    advice = (
        f" (suspended time counts). Submit it again with a larger +{RUNTIME}, in seconds. "
        "If released, it starts again with the same limit."
    )
    return {
        f"SYSTEM_PERIODIC_HOLD_{_NAME}": f"({executing} && time() - JobCurrentStartDate > {HOLD_AFTER}) =?= true",
        f"SYSTEM_PERIODIC_HOLD_{_NAME}_REASON": (
            f'strcat("The job ran longer than its ", {_span(HOLD_AFTER)}, " in QoS class ", {CLASS}, {quote(advice)})'
        ),
    }


# ClassAd phrases


def _span(attribute: str) -> str:
    """Exact to the second, and in days only past 48 hours, as people state these limits."""
    whole = f"ceiling({attribute})"
    days = f"ifThenElse({whole} > {48 * 3600}, {whole} / 86400, 0)"
    amounts = {"d": days, "h": f"{whole} / 3600 - 24 * {days}", "min": f"{whole} / 60 % 60", "s": f"{whole} % 60"}
    parts = [(f"{amount} != 0", f'strcat({amount}, " {unit}")') for unit, amount in amounts.items()]
    return f'({_joined(" ", parts)} ?: "0 min")'


def _joined(separator: str, cases: Iterable[tuple[str, str]]) -> str:
    """The texts whose conditions hold, or undefined if none does."""
    texts = _list(f"ifThenElse({condition}, {text}, undefined)" for condition, text in cases)
    return f"join({quote(separator)}, {texts})"


def _sum(terms: Iterable[str]) -> str:
    return f"sum({_list(['0', *terms])})"


def _list(items: Iterable[str]) -> str:
    return f"{{{', '.join(items)}}}"
