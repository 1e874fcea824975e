"""What a preferred tier would break on a node, or what would defeat it there."""

from collections.abc import Iterator

from poolpolicy.core.condor.classads import syntax
from sites.nodes.preflight.conflicts import Conflict, overridden, unparsable
from sites.nodes.preflight.own_config import OwnConfig
from sites.policy import stamps
from sites.policy.site import SitePolicy
from sites.render.preference import RETIREMENT_SECONDS

_RETIREMENT = "MAXJOBRETIREMENTTIME"


def node_conflicts(config: OwnConfig, policy: SitePolicy) -> Iterator[Conflict]:
    yield from unparsable(config, [_RETIREMENT])
    if policy.tier.mode != "preferred":
        return
    yield from unparsable(config, ["RANK"])
    is_running = stamps.PREFERRED in config
    if is_running and stamps.PREFERRED.lower() not in config.reads("RANK"):
        yield overridden(config, "RANK", "no job is preferred there", daemon="STARTD")
    for knob in config.named(r"SLOT_TYPE_\d+_RANK"):
        if stamps.PREFERRED.lower() not in config.reads(knob):
            harm = f"{knob} replaces RANK, so no job is preferred on those slots."
            yield Conflict("replaced", knob, harm, "Set plain RANK instead.", is_drift=is_running)
    if policy.tier.reserves:
        yield from _against_waiting(config, is_running)


def _against_waiting(config: OwnConfig, is_running: bool) -> Iterator[Conflict]:
    def is_short(knob: str) -> bool:
        return not config.is_built_on(knob) and not config.number(knob) >= RETIREMENT_SECONDS

    effect = "a preferred job cannot reserve a busy slot"
    if config.marks_values and is_short(_RETIREMENT):
        yield overridden(config, _RETIREMENT, effect, daemon="STARTD", is_drift=is_running)
    for knob in filter(is_short, config.named(rf"SLOT_TYPE_\d+_{_RETIREMENT}")):
        harm = f"{knob} replaces {_RETIREMENT}, so {effect}."
        yield Conflict("replaced", knob, harm, f"Set plain {_RETIREMENT} instead.", is_drift=is_running)
    own_time = config.before_ours(_RETIREMENT)
    for knob in config.named(r"(SLOT_TYPE_\d+_)?PREEMPT(_VANILLA)?"):
        own = config.before_ours(knob)
        text, reads = own[knob].lower(), own.reads(knob)
        if '"busy"' in text or ("enteredcurrentactivity" in reads and '"suspended"' not in text):
            harm = (
                f"{knob} goes by the slot's activity, which is Retiring while a preferred job waits for it, "
                "so that limit would be off meanwhile."
            )
            yield Conflict("activity", knob, harm, "Have it count the job's own time, as in TotalJobRunTime > LIMIT.")
        # The daemon tells only expanded values, so $(MAXJOBRETIREMENTTIME) shows as that knob's text.
        has_its_text = (
            not config.marks_values and not own_time.is_off(_RETIREMENT) and _is_compared(own_time, own, knob)
        )
        if has_its_text or {_RETIREMENT.lower(), "retirementtimeremaining", "preemptingrank"} & config.reads(knob):
            harm = f"{knob} seems to read {_RETIREMENT}, which this tier makes ten years, so that limit would be off."
            yield Conflict("retirement", knob, harm, "Give the limit a macro of its own.")


def _is_compared(own_time: OwnConfig, own: OwnConfig, knob: str) -> bool:
    """Whether the whole retirement time is one side of a comparison or a sum in that knob."""
    parts = syntax.walk(tree) if (tree := own.tree(knob)) else ()
    sides = [side for part in parts if part.value in ("<", "<=", ">", ">=", "+", "-") for side in part.children]
    return (time := own_time.tree(_RETIREMENT)) is not None and any(syntax.unwrap(s).text == time.text for s in sides)
