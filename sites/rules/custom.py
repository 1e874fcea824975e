"""A clause of the site's own, for what no other rule says."""

import re
from collections.abc import Iterable, Sequence

from sites.policy.job_attributes import once_for_each_claim
from sites.policy.site import LayoutPolicy, SitePolicy
from sites.rules.rule import Answer, Rule, RuleKind, Standing

_WRAPPED = re.compile(r"ifThenElse\((.*), ?true, ?false\)", re.IGNORECASE)


def clause_in(rule: str) -> str:
    """Returns the clause, given the rule's expression as a slot advertises it."""
    return found[1] if (found := _WRAPPED.search(rule)) else rule


class CustomClause(RuleKind):
    def rules(self, policy: SitePolicy, layouts: Sequence[LayoutPolicy]) -> Iterable[Rule]:
        if clause := policy.extra_start:
            # The sentence leaves the clause out, since its quotes would need backslashes, which a pilot's shell loses.
            yield Rule(
                "Custom",
                once_for_each_claim(f"ifThenElse({clause}, true, false)"),
                "takes only jobs that meet its custom clause",
            )

    def changes(self, old: SitePolicy, new: SitePolicy) -> Iterable[str]:
        if old.extra_start != new.extra_start:
            yield f"The custom clause changes from {old.extra_start or 'none'} to {new.extra_start or 'none'}."

    def standing(self, policy: SitePolicy, user: str) -> Iterable[Standing]:
        if policy.extra_start:
            yield Standing(Answer.SOME_JOBS, f"Only jobs that meet `{policy.extra_start}`.")
