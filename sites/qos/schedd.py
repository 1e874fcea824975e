"""The QoS section of the schedd's file: `verdict.judge` as a job transform, a submit requirement and a hold."""

from poolpolicy.core.condor.classads.literals import quote
from sites.policy.pool import PoolPolicy, QosPolicy
from sites.policy.submit_names import GPU_REQUESTS, QOS, RUNTIME, RUNTIMES
from sites.policy.who import Who
from sites.qos.attributes import CLASS, DERIVED, GPU, HOLD_AFTER, REASON, REFUSAL, SECONDS, TIME_STATED
from sites.qos.holds import RUN_ATTRIBUTES, hold_macros, holding_section
from sites.qos.phrases import append, joined, list_of, settings, span_of, sum_of
from sites.qos.verdict import automatic_classes, time_range

_NAME = "PoolPolicyQos"
_MACRO = "POOLPOLICY_QOS"
_USERS = f"{_MACRO}_USERS_"
_ON_LIST = "PoolPolicyQosOnList"
_SCHEDULER_UNIVERSE = 7
_HELD, _HELD_BY_SYSTEM_POLICY = 5, 26


def qos_section(pool: PoolPolicy) -> str:
    if not pool.classes:
        return ""
    parts = [f"# QoS classes, in {pool.qos_mode} mode.\n{settings(_classifying(pool))}", _transform(pool)]
    if not _enforced(pool):
        return "\n\n".join(parts)
    protected = [QOS, *dict(RUNTIMES), *GPU_REQUESTS, *RUN_ATTRIBUTES, *DERIVED]
    parts += [
        f"# Refuses at submit.\n{settings(_refusing(pool))}\n{append('SUBMIT_REQUIREMENT_NAMES', _NAME)}",
        holding_section(),
        f"# Keeps condor_qedit from undoing any of this.\n{append('PROTECTED_JOB_ATTRS', *protected)}\n"
        + append("IMMUTABLE_JOB_ATTRS", "JobUniverse"),
    ]
    return "\n\n".join(parts)


def qos_macros(pool: PoolPolicy) -> list[str]:
    """Every expression of the section. The schedd skips a requirement that it cannot parse, and lets all jobs in."""
    if not pool.classes:
        return []
    return [*_classifying(pool), *(_refusing(pool) | hold_macros() if _enforced(pool) else ())]


def _enforced(pool: PoolPolicy) -> bool:
    return pool.qos_mode == "enforce"


# Classifying


def _transform(pool: PoolPolicy) -> str:
    """Its expressions are macros, since only those can be checked before a schedd reads them."""
    steps = [
        # The submit file may have set these, or made an input depend on them.
        *(f"DELETE {attribute}" for attribute in (*DERIVED, *(RUN_ATTRIBUTES if _enforced(pool) else ()))),
        f"EVALMACRO PoolPolicyJudged $({_MACRO}_JUDGED)",
        "if $(PoolPolicyJudged)",
        f"  EVALSET {GPU} $({_MACRO}_GPU)",
        f"  EVALSET {TIME_STATED} $({_MACRO}_TIME_STATED)",
        f"  EVALSET {SECONDS} $({_MACRO}_SECONDS)",
        f"  EVALSET {CLASS} $({_MACRO}_NAMED)",
        f"  EVALSET {CLASS} $({_MACRO}_CLASS)",
        # A transform is parsed anew for each job, so it reads the user list of that job's class alone.
        f"  EVALMACRO PoolPolicyNumber $({_MACRO}_NUMBER)",
        f"  EVALSET {REASON} $({_MACRO}_REASON_$(PoolPolicyNumber))",
        f"  EVALSET {HOLD_AFTER} $({_MACRO}_HOLD_AFTER)",
        *(f"  {step}" for step in _refusal_steps(pool)),
        "endif",
    ]
    lines = [f"JOB_TRANSFORM_{_NAME} @=end", *(f"  {step}" for step in steps), "@end"]
    return "\n".join([*lines, append("JOB_TRANSFORM_NAMES", _NAME)])


def _refusal_steps(pool: PoolPolicy) -> list[str]:
    if not _enforced(pool):
        return []
    return [
        f"EVALMACRO PoolPolicyRefused $({_MACRO}_REFUSED)",
        "if $(PoolPolicyRefused)",
        # These tell the message which lists hold the user. All the lists would be too long for one expression.
        *(f"  EVALSET {_ON_LIST}{number} $({_USERS}{number})" for number in _list_numbers(pool).values()),
        # To refuse a job that a factory makes later would stall the factory, and tell nobody.
        f"  EVALMACRO PoolPolicyLate $({_MACRO}_LATE)",
        "  if $(PoolPolicyLate)",
        f"    EVALSET {REFUSAL} $(SUBMIT_REQUIREMENT_{_NAME}_REASON)",
        f"    SET {HOLD_AFTER} 0",
        f"    SET JobStatus {_HELD}",
        f"    SET HoldReasonCode {_HELD_BY_SYSTEM_POLICY}",
        f"    COPY {REFUSAL} HoldReason",
        # If it is released, HTCondor 25 would start it on a claim that is reused, whatever START_VANILLA_UNIVERSE says.
        f"    COPY Requirements {_NAME}Requirements",
        f"    SET Requirements MY.{HOLD_AFTER} =!= 0 && MY.{_NAME}Requirements",
        "  endif",
        "endif",
    ]


def _classifying(pool: PoolPolicy) -> dict[str, str]:
    numbered = list(enumerate(pool.classes, 1))
    numbers = _list_numbers(pool)
    lists = {users: f"($({_USERS}{number}))" for users, number in numbers.items()}
    return {
        **{f"{_USERS}{number}": users.as_classad(scope="") for users, number in numbers.items()},
        # DAGMan runs in the scheduler universe for as long as all its jobs take.
        f"{_MACRO}_JUDGED": f'unparse(JobUniverse) =!= "{_SCHEDULER_UNIVERSE}"',
        # An expression may be 0 now and 1 later.
        f"{_MACRO}_GPU": " || ".join(f'!member(unparse({name}), {{"", "undefined", "0"}})' for name in GPU_REQUESTS),
        f"{_MACRO}_TIME_STATED": " || ".join(f"!isUndefined({name})" for name, _ in RUNTIMES),
        f"{_MACRO}_SECONDS": f"ifThenElse({TIME_STATED}, {_stated_seconds()}, {pool.default_minutes * 60})",
        f"{_MACRO}_NAMED": _named_class(),
        f"{_MACRO}_CLASS": (
            f'ifThenElse({CLASS} =!= "", {CLASS}, '
            f"ifThenElse({GPU}, {_automatic_class(pool, gpu=True)}, {_automatic_class(pool, gpu=False)}))"
        ),
        f"{_MACRO}_NUMBER": sum_of(
            f"ifThenElse({CLASS} =?= {quote(qos.name)}, {number}, 0)" for number, qos in numbered
        ),
        f"{_MACRO}_REASON_0": f'ifThenElse(isUndefined({CLASS}), "no_qos", "unknown_qos")',
        **{f"{_MACRO}_REASON_{number}": _objection(qos, lists) for number, qos in numbered},
        f"{_MACRO}_HOLD_AFTER": _hold_after(pool),
    }


def _list_numbers(pool: PoolPolicy) -> dict[Who, int]:
    """Classes that have the same list share one copy."""
    lists = dict.fromkeys(qos.users for qos in pool.classes if not qos.users.is_everyone)
    return {users: number for number, users in enumerate(lists, 1)}


def _stated_seconds() -> str:
    """Returns an expression for the job's run time. It is undefined for a time that is no number."""
    seconds = "undefined"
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
    too_short = sum_of(f"ifThenElse(({SECONDS} <= {qos.max_minutes * 60}) =?= true, 0, 1)" for qos in classes)
    return f"{list_of([*(quote(qos.name) for qos in classes), 'undefined'])}[{too_short}]"


def _objection(qos: QosPolicy, lists: dict[Who, str]) -> str:
    reason = "undefined"
    for code, test in reversed(_tests(qos, lists).items()):
        reason = f'ifThenElse({test}, {reason}, "{code}")'
    return reason


def _tests(qos: QosPolicy, lists: dict[Who, str]) -> dict[str, str]:
    """What a job must pass, in order, under the reason that it gets if it fails. `lists` has each list's test."""
    tests = {} if qos.users.is_everyone else {"not_authorized": lists[qos.users]}
    if qos.unlimited:
        return tests
    if qos.kind != "any":
        tests["wrong_kind"] = f"{GPU} =?= {'true' if qos.kind == 'gpu' else 'false'}"
    in_range = f"({SECONDS} > {qos.min_minutes * 60} && {SECONDS} <= {qos.max_minutes * 60}) =?= true"
    return tests | {"time_out_of_range": in_range}


def _hold_after(pool: PoolPolicy) -> str:
    """Returns the time limit. It is fixed at submit, so that later policy puts no limit on a queued job."""
    if not _enforced(pool):
        return "undefined"
    maxima = ["undefined", *("undefined" if qos.unlimited else str(qos.max_minutes * 60) for qos in pool.classes)]
    maximum = f"{list_of(maxima)}[$({_MACRO}_NUMBER)]"
    return f"ifThenElse({TIME_STATED} && isInteger({maximum}), {SECONDS}, {maximum})"


# Refusing


def _refusing(pool: PoolPolicy) -> dict[str, str]:
    # Asking for a class too refuses jobs, rather than admits them, if a later file drops the transform.
    # The universe may be an expression that is 7 only here, so it never excuses a job that the transform refused.
    passed = f"isString(TARGET.{CLASS}) || TARGET.JobUniverse =?= {_SCHEDULER_UNIVERSE}"
    accepted = f"isUndefined(TARGET.{REASON}) && ({passed})"
    unclassified = (
        f"This schedd gave the job no QoS class. Ask its administrator to add {_NAME} to JOB_TRANSFORM_NAMES."
    )
    how = f' Set the class with +{QOS} = "NAME" and the time with +{RUNTIME} = SECONDS.'
    message = f'strcat({_cause(pool)}, " ", {_way_out(pool)}, {quote(how)})'
    return {
        f"{_MACRO}_REFUSED": f"isString({REASON})",
        # JobFactoryId marks the trial job that the schedd judges while condor_submit still waits.
        f"{_MACRO}_LATE": "isString(JobMaterializeDigestFile) && isUndefined(JobFactoryId)",
        f"{_MACRO}_JOB": (
            f'strcat(ifThenElse({GPU}, "GPU", "CPU"), " job ", '
            f'ifThenElse(isUndefined({SECONDS}), "whose time is not a number", strcat("of ", {span_of(SECONDS)})))'
        ),
        f"SUBMIT_REQUIREMENT_{_NAME}": f"({accepted}) || isString(TARGET.{REFUSAL})",
        f"SUBMIT_REQUIREMENT_{_NAME}_REASON": f"ifThenElse(isString({REASON}), {message}, {quote(unclassified)})",
    }


def _cause(pool: PoolPolicy) -> str:
    job = f"$({_MACRO}_JOB)"
    other_kind = f'ifThenElse({GPU}, "CPU", "GPU")'
    ranges = list_of(['""', *(quote(time_range(qos)) for qos in pool.classes)])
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
        f'(strcat("It would be accepted in ", {joined(", ", accepting)}, ".") ?: '
        f'(strcat("Such a job may use ", {joined(", ", usable)}, ".") ?: '
        '"No class takes such a job from this user; ask a coordinator for access."))'
    )
