"""What keeps a site's rules from holding on a node or a pilot."""

from collections.abc import Iterator

from poolpolicy.core.condor.classads import syntax
from sites.layouts.plan import OUR_SLOT_TYPES
from sites.nodes.preflight.conflicts import Conflict, overridden, unparsable
from sites.nodes.preflight.own_config import OwnConfig
from sites.policy.own_settings import DEFAULT_SLOT_TYPE, OWN_SLOT_TYPES
from sites.policy.site import SitePolicy
from sites.rules.kinds import access_rules, site_rules

_OUTSIDERS_RUN = "jobs that the site's rules refuse can run there"
_ONLY_A_COPY = "it has lost our rules, and only their copy for each slot type still holds"
_OF_A_TYPE = r"SLOT_TYPE_\d+_START"


def node_conflicts(config: OwnConfig, policy: SitePolicy) -> Iterator[Conflict]:
    if not site_rules(policy):
        return
    running = {name.lower() for name in config.named(r"POOLPOLICY\w+RULE")}
    has_layout = policy.layout.kind != "keep" or "POOLPOLICY_CORES" in config
    reached = {DEFAULT_SLOT_TYPE, *OWN_SLOT_TYPES, *(OUR_SLOT_TYPES if has_layout else ())}
    yield from unparsable(config, ["START", *config.named(_OF_A_TYPE)])
    for knob in ["START", *config.named(_OF_A_TYPE)]:
        is_reached = knob == "START" or int(knob.split("_")[2]) in reached
        if _holds(config, knob, running) or (not running and config[knob].startswith(f"({config['START']}) &&")):
            continue
        if not is_reached:
            harm = f"{knob} replaces START, and our file reaches only the slot types 1 to 10, so {_OUTSIDERS_RUN}."
            yield Conflict("replaced", knob, harm, "Begin it with ($(START)) &&.", is_drift=bool(running))
        elif running and config.marks_values:
            yield overridden(config, knob, _ONLY_A_COPY if knob == "START" else _OUTSIDERS_RUN, daemon="STARTD")
        elif knob != "START":
            # Our file holds on top of an earlier one, but until it is in place the node cannot tell which this is.
            harm = f"{knob} replaces START. If it is set in a file that is read after ours, {_OUTSIDERS_RUN}."
            fix = "Begin it with ($(START)) &&, or accept this if condor_config_val -verbose shows an earlier file."
            yield Conflict("may replace", knob, harm, fix)
    if not running <= config.words("STARTD_ATTRS") | config.words("SYSTEM_STARTD_ATTRS") and config.marks_values:
        yield overridden(config, "SYSTEM_STARTD_ATTRS", "slots lack our rules, and take no job", daemon="STARTD")


def pilot_conflicts(config: OwnConfig, policy: SitePolicy) -> Iterator[Conflict]:
    """A pilot's files build only on its plain START and RANK."""
    knobs = ["START"] * bool(access_rules(policy)) + ["RANK"] * (policy.tier.mode == "preferred")
    yield from unparsable(config, knobs, takes_comments=False)
    for knob in knobs:
        effect = _OUTSIDERS_RUN if knob == "START" else "no job is preferred there"
        # A variant that takes in the plain knob has its text, and will have our rules with it.
        variants = [
            name
            for name in config.named(rf"SLOT_TYPE_\d+_{knob}")
            if not config[knob] or config[knob] not in config[name]
        ]
        for variant in config.named(rf"STARTD\.{knob}") + variants:
            fix = f"Have the pilots' start-up script set plain {knob} instead."
            yield Conflict("replaced", variant, f"{variant} replaces {knob}, so {effect}.", fix)


def _holds(config: OwnConfig, knob: str, rules: set[str]) -> bool:
    """Whether the value requires each of the rules, or refuses every job, as when the node's admin has stopped it."""
    clauses = syntax.conjuncts(tree) if (tree := config.tree(knob)) else []
    required = {reference[1] for clause in clauses if (reference := syntax.reference(clause))}
    return (bool(rules) and rules <= required) or any(clause.text.lower() == "false" for clause in clauses)
