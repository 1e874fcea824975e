"""A site takes only jobs of some sizes. These rules admit jobs, and end none."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from poolpolicy.core.units import count, size
from sites.policy.clock import first_stated
from sites.policy.job_attributes import once_for_each_claim
from sites.policy.site import LayoutPolicy, SitePolicy
from sites.policy.submit_names import RUNTIMES
from sites.qos.verdict import span
from sites.rules.rule import Answer, JobAttributes, Rule, RuleKind, Standing


@dataclass(frozen=True)
class Measure:
    """A job's figure is the first of its `attributes` that it has, times the factor beside it."""

    rule: str
    noun: str
    attributes: Sequence[tuple[str, int]]
    in_words: Callable[[float], str]


CORES = Measure("Cores", "cores", [("RequestCpus", 1)], lambda cores: count(cores, "core"))
MEMORY = Measure("Memory", "memory", [("RequestMemory", 1)], lambda megabytes: f"{size(megabytes)} of memory")
TIME = Measure("Time", "run time", RUNTIMES, lambda seconds: f"{span(seconds / 60)} of run time")
MEASURES = (CORES, MEMORY, TIME)


@dataclass(frozen=True)
class _Range:
    measure: Measure
    least: int | None
    most: int | None
    default: int | None = None

    def __str__(self) -> str:
        bounds = (("at least", self.least), ("at most", self.most))
        words = " and ".join(f"{side} {self.measure.in_words(bound)}" for side, bound in bounds if bound)
        return words + (f" (stating none counts as {span(self.default / 60)})" if self.default else "")

    def tests(self, figure: str) -> list[str]:
        return [f"{figure} {sign} {bound}" for sign, bound in ((">=", self.least), ("<=", self.most)) if bound]

    def as_classad(self) -> str:
        return " && ".join(self.tests(first_stated(self.measure.attributes, self.default)))

    def as_python(self, attributes: JobAttributes) -> str:
        """A frontend may be given an expression, which only a slot can work out, so it lets that through."""
        test = str(self.default is None or self.default <= (self.most or 0))
        for name, unit in reversed(self.measure.attributes):
            read = f'job.get("{attributes.setdefault(name.lower(), (name, "int"))[0]}")'
            fits = " and ".join(self.tests(f"{read} * {unit}"))
            test = f"({test} if {read} is None else type({read}) not in (int, float) or {fits})"
        return test


class JobSizes(RuleKind):
    remedies = {measure.rule: "ask a coordinator to change the job sizes of" for measure in MEASURES}

    def rules(self, policy: SitePolicy, layouts: Sequence[LayoutPolicy]) -> Iterable[Rule]:
        for measure, allowed in _ranges(policy).items():
            yield Rule(measure, once_for_each_claim(allowed.as_classad()), f"takes only jobs that ask for {allowed}")

    def changes(self, old: SitePolicy, new: SitePolicy) -> Iterable[str]:
        before, after = _ranges(old), _ranges(new)
        for measure in MEASURES:
            if (allowed := after.get(measure.rule)) != before.get(measure.rule):
                yield f"Jobs must ask for {allowed}." if allowed else f"The limit on a job's {measure.noun} is lifted."

    def standing(self, policy: SitePolicy, user: str) -> Iterable[Standing]:
        for allowed in _ranges(policy).values():
            yield Standing(Answer.YES, f"Jobs must ask for {allowed}.")

    def frontend_tests(self, policy: SitePolicy, attributes: JobAttributes) -> list[str]:
        return [allowed.as_python(attributes) for allowed in _ranges(policy).values()]


def _ranges(policy: SitePolicy) -> dict[str, _Range]:
    """Returns those that the site limits, by the name of their rule."""
    ranges = (
        _Range(CORES, policy.job_min_cpus, policy.job_max_cpus),
        _Range(MEMORY, policy.job_min_memory_mb, policy.job_max_memory_mb),
        _Range(TIME, None, (policy.job_max_minutes or 0) * 60, (policy.default_minutes or 0) * 60),
    )
    return {each.measure.rule: each for each in ranges if each.least or each.most}
