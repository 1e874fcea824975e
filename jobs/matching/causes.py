"""Why a slot does not take a job, in the few kinds that people can act on."""

from enum import StrEnum, auto
from functools import lru_cache

from jobs.matching.renewal import DIE, RETIRE, TIME_TO_LIVE
from jobs.matching.supply import STANDARD_RESOURCES
from poolpolicy.core.condor.classads import syntax
from poolpolicy.core.condor.matching.clauses import Clause
from poolpolicy.core.condor.matching.reads import reads_of
from sites.policy import stamps


class Cause(StrEnum):
    """In the order that decides which one a stranded core is counted under. Four are the names of resources too."""

    RETIRING = auto()
    LIFETIME = auto()
    MEMORY = auto()
    DISK = auto()
    GPUS = auto()
    CPUS = auto()
    POLICY = auto()
    REQUIREMENTS = auto()
    LIMIT = auto()
    NO_DEMAND = auto()


# Those that can stand between a job and a slot.
CAUSES = tuple(Cause)[:-2]
CAUSE_TITLES: dict[str, str] = {
    Cause.RETIRING: "Pilot is retiring",
    Cause.LIFETIME: "Too little time left",
    Cause.MEMORY: "Too little memory",
    Cause.DISK: "Too little disk",
    Cause.GPUS: "No fitting GPU",
    Cause.CPUS: "Too few cores",
    Cause.POLICY: "Site policy (START)",
    Cause.REQUIREMENTS: "Jobs' own Requirements",
    Cause.LIMIT: "Jobs are at a quota or limit",
    Cause.NO_DEMAND: "No job waits",
}

LIFE_NAMES = frozenset(name.lower() for name in (RETIRE, DIE, TIME_TO_LIVE))
_AMOUNTS = {name: Cause(name) for name in STANDARD_RESOURCES} | {"availablegpus": Cause.GPUS}


@lru_cache(maxsize=65536)
def cause_of(clause: Clause, of_job: bool) -> Cause | None:
    """Returns None for a clause about several resources at once, which arithmetic has to take apart."""
    default = Cause.REQUIREMENTS if of_job else Cause.POLICY
    if clause.trouble or rule_of(clause):
        return default
    names = reads_of(clause.text).names("", "my", "target")
    if names & LIFE_NAMES:
        return Cause.LIFETIME
    resources = {_AMOUNTS[name] for name in names if name in _AMOUNTS}
    limits = not of_job and "start" not in clause.via
    if len(resources) == 1 and (is_own_limit(clause, of_job) or tested_request(clause.text) in resources):
        return resources.pop()
    if len(resources) == 1 and (limits or any(f"request{name}" in names for name in resources)):
        plain = all(name in _AMOUNTS or "requ" in name for name in names)
        # START may also speak of a resource to keep it for some jobs, which is no shortage.
        return resources.pop() if plain and (of_job or limits or _is_size_test(clause)) else default
    return None if limits and resources else default


def _is_size_test(clause: Clause) -> bool:
    node = syntax.unwrap(syntax.parse(clause.text))
    if node.kind is not syntax.Kind.BINARY or node.value not in ("<", "<=", ">", ">="):
        return False
    larger = node.children[0 if node.value.startswith(">") else 1]
    return (syntax.reference(larger) or ("", ""))[1] in _AMOUNTS


def rule_of(clause: Clause) -> str:
    """The attribute of the rule of ours that the clause is part of, or ""."""
    return next(filter(stamps.is_rule, clause.via), "")


def is_own_limit(clause: Clause, of_job: bool) -> bool:
    """Whether it is one of the tests by which a startd checks a request against what the slot has."""
    return not of_job and "withinresourcelimits" in clause.via


@lru_cache(maxsize=65536)
def tested_request(text: str) -> str:
    """Returns the resource of a job's clause that holds wherever its request fits, as condor_submit's do, or ""."""
    node = syntax.unwrap(syntax.parse(text))
    for test in map(syntax.unwrap, node.children if node.kind is syntax.Kind.OR else [node]):
        if test.kind is syntax.Kind.BINARY and test.value in (">=", "<="):
            has, asks = map(syntax.reference, test.children[:: 1 if test.value == ">=" else -1])
            if has and asks and has[0] != "my" and asks[0] != "target" and asks[1] == f"request{has[1]}":
                return has[1]
    return ""
