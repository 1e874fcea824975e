"""The part of the schedd's file that holds a job when it outruns its time."""

from importlib.resources import files as package_files

from poolpolicy.core.condor.classads.literals import quote
from sites.policy.submit_names import RUNTIME
from sites.qos.attributes import CLASS, HOLD_AFTER, REFUSAL
from sites.qos.phrases import append, settings, span_of

# The schedd sets these when a run starts. A submit file or condor_qedit must not.
RUN_ATTRIBUTES = ("JobCurrentStartDate", "ShadowBday", "PublicClaimId", "RemotePool")

_HOLD = "SYSTEM_PERIODIC_HOLD_PoolPolicyQos"
_WATCHER = "POOLPOLICY_QOS_WATCHER"
_ELAPSED = "time() - JobCurrentStartDate"
_GRID_UNIVERSE, _LOCAL_UNIVERSE = 9, 12


def hold_macros() -> dict[str, str]:
    # JobStatus is no test of whether a job runs, because its owner can edit it.
    executing = f"isInteger(ShadowBday) || JobUniverse == {_GRID_UNIVERSE} && JobStatus == 2"
    # A running local job is left to its starter, because the schedd's hold would remove it.
    judges = f'JobUniverse != {_LOCAL_UNIVERSE} || "$(SUBSYSTEM)" == "STARTER"'
    # An owner can edit these too, so they count only where the watcher can ask the slot.
    suspended = (
        "ifThenElse(isString(PublicClaimId) && isUndefined(RemotePool), (CumulativeSuspensionTime ?: 0)"
        " + ifThenElse((LastSuspensionTime > 0) =?= true, time() - LastSuspensionTime, 0), 0)"
    )
    overran = f"(({executing}) && ({judges}) && {_ELAPSED} - {suspended} > {HOLD_AFTER}) =?= true"
    advice = (
        f". Submit it again with a larger +{RUNTIME}, in seconds. If released, it starts again with the same limit."
    )
    # The schedd loses a hold reason that has quotes in it.
    refusal = f'replaceAll("[^ !#-~]", {REFUSAL}, "")'
    too_long = (
        f'strcat("The job ran longer than its ", {span_of(HOLD_AFTER)}, " in QoS class ", {CLASS}, {quote(advice)})'
    )
    return {
        _HOLD: f"({_is_refused()}) || {overran}",
        f"{_HOLD}_REASON": f"ifThenElse(isString({REFUSAL}), {refusal}, {too_long})",
        "START_VANILLA_UNIVERSE": f"($(START_VANILLA_UNIVERSE:true)) && !({_is_refused('JOB.')})",
        "START_LOCAL_UNIVERSE": f"($(START_LOCAL_UNIVERSE:true)) && !({_is_refused('TARGET.')})",
        f"{_WATCHER}_SECONDS": "max({1, int($(PERIODIC_EXPR_INTERVAL))})",
        f"{_WATCHER}_SUSPECTS": f"isString(PublicClaimId) && {_ELAPSED} > {HOLD_AFTER}",
        # The shadow gets one interval in which to hold the job first.
        f"{_WATCHER}_LIMIT": f"{HOLD_AFTER} + $({_WATCHER}_SECONDS)",
    }


def holding_section() -> str:
    # This is no SCHEDD_CRON job, since a schedd reads those only when it starts.
    watcher = {
        _WATCHER: "/bin/sh",
        f"{_WATCHER}_ARGS": _quoted("-c", _watcher_script(), "poolpolicy-qos-watcher", "$(BIN)"),
        f"{_WATCHER}_PAUSE": f"$INT({_WATCHER}_SECONDS)",
    }
    return "\n".join(
        [
            "# Holds a job that outruns its time, and keeps a factory's refused job from running if it is released.",
            settings(hold_macros()),
            append("SYSTEM_PERIODIC_HOLD_NAMES", "PoolPolicyQos"),
            "",
            "# Checks suspended time against what the slots report, and lifts all limits when enforcement ends.",
            settings(watcher),
            append("DAEMON_LIST", _WATCHER),
        ]
    )


def _is_refused(scope: str = "") -> str:
    return f"isString({scope}{REFUSAL}) && {scope}{HOLD_AFTER} =?= 0"


def _watcher_script() -> str:
    """watcher.sh on one line, without its comments."""
    lines = map(str.strip, (package_files("sites.qos") / "watcher.sh").read_text(encoding="utf-8").splitlines())
    return " ".join(line for line in lines if line and not line.startswith("#"))


def _quoted(*words: str) -> str:
    """In HTCondor's syntax for arguments, which escapes either kind of quote by doubling it."""
    escaped = (word.replace("'", "''").replace('"', '""') for word in words)
    return '"' + " ".join(f"'{word}'" for word in escaped) + '"'
