"""What keeps a node from suspending a low job for a high one, or makes that harmful."""

import re
from collections.abc import Iterator

from poolpolicy.core.condor.classads import syntax
from sites.layouts.plan import PAIR_ROLE
from sites.nodes.preflight.conflicts import Conflict, overridden, unparsable
from sites.nodes.preflight.own_config import OwnConfig
from sites.policy.site import SitePolicy

_SUSPENDING = ("WANT_SUSPEND", "SUSPEND", "CONTINUE")
# A test that is true of a suspended job.
_OF_ACTIVITY = re.compile(r'"Suspended"|Activity\s*(?:!=|=!=|isnt)\s*"(?:Busy|Idle)"', re.IGNORECASE)
_TIME_SUSPENDED = {"totaljobsuspendtime", "totalclaimsuspendtime", "cumulativesuspensiontime", "totalsuspensions"}


def node_conflicts(config: OwnConfig, policy: SitePolicy) -> Iterator[Conflict]:
    if policy.layout.kind != "suspendable":
        return
    yield from unparsable(config, [*_SUSPENDING, "PREEMPT", "IS_OWNER"])
    is_running = PAIR_ROLE in config
    for knob in _SUSPENDING:
        if is_running and not _keeps_ours(config.tree(knob), knob):
            effect = "a low job would not stay suspended for a high one"
            yield overridden(config, knob, effect, daemon="STARTD", at_restart=True)
        if config[variant := f"{knob}_VANILLA"]:
            harm = f"{variant} replaces {knob} for ordinary jobs, so a low job would not stay suspended for a high one."
            yield Conflict("replaced", variant, harm, f"Set plain {knob} instead.", at_restart=True)
    if "state" not in config.words("STARTD_SLOT_ATTRS") and (is_running or "STARTD.STARTD_SLOT_ATTRS" in config):
        effect = "a low slot cannot see its partner, and nothing is suspended"
        yield overridden(config, "STARTD_SLOT_ATTRS", effect, daemon="STARTD", at_restart=True, is_drift=is_running)
    yield from _own_suspension(config)
    yield from _eviction(config, is_running)
    for knob in ("ASSIGN_CPU_AFFINITY", "ENFORCE_CPU_AFFINITY"):
        if not config.is_off(knob):
            harm = f"{knob} pins jobs in slot order, so a high job would share the core of a job that runs on."
            yield Conflict("affinity", knob, harm, "Turn it off on nodes with pairs.", at_restart=True)


def _keeps_ours(value: syntax.Node | None, knob: str) -> bool:
    """Whether our expression still decides for a low job whose partner is claimed, whatever a later file has added."""
    if value is None:
        return False
    parts = list(map(syntax.unwrap, value.children))
    if value.kind is syntax.Kind.CALL:
        return value.value == "ifthenelse" and bool(parts) and PAIR_ROLE in parts[0].text
    others = [part for part in parts if not _keeps_ours(part, knob)]
    if value.kind is (syntax.Kind.AND if knob == "CONTINUE" else syntax.Kind.OR):
        return len(others) < len(parts)
    # HTCondor's guards, such as Hold_If_Memory_Exceeded, add "EXCEEDED =!= true &&" for the job that they evict.
    is_guarded = value.kind is syntax.Kind.AND and all(part.text.lower().endswith("=!= true") for part in others)
    return knob == "WANT_SUSPEND" and is_guarded and len(others) < len(parts)


def _own_suspension(config: OwnConfig) -> Iterator[Conflict]:
    if not config.before_ours("SUSPEND").is_off("SUSPEND"):
        harm = (
            "SUSPEND is set, as by use POLICY : Desktop, so the node suspends and resumes jobs by a policy of its own. "
            "If that is read after our file, it replaces the pairs' policy."
        )
        yield Conflict("own policy", "SUSPEND", harm, "Remove it, or use a layout without pairs.", at_restart=True)
    elif config.before_ours("CONTINUE").number("CONTINUE") == 0:
        harm = "CONTINUE is false, so a suspended job would never resume."
        yield Conflict("own policy", "CONTINUE", harm, "Remove that setting.", at_restart=True)


def _eviction(config: OwnConfig, is_running: bool) -> Iterator[Conflict]:
    for knob in config.named("PREEMPT(_VANILLA)?"):
        own = config.before_ours(knob)
        # Our file holds PREEMPT back during a suspension, but not what a later file adds to it.
        in_all, in_own = (len(_OF_ACTIVITY.findall(text)) for text in (config[knob], own[knob]))
        is_beyond_ours = (
            in_all > in_own + 1 if config.is_built_on(knob) else bool(in_all) and (is_running or knob != "PREEMPT")
        )
        if _TIME_SUSPENDED & config.reads(knob) or is_beyond_ours:
            harm = f"{knob} evicts jobs for having been suspended, so a high job would cost the low one its work."
            fix = "Take that out of it, or use a layout without pairs."
            yield Conflict("evicts", knob, harm, fix, at_restart=True, is_drift=is_running and is_beyond_ours)
