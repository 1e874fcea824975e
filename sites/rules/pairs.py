"""Each half of a suspendable pair takes only jobs of its own priority, and the low one waits for the high one."""

from collections.abc import Iterable, Sequence

from sites.layouts import pairs
from sites.policy import job_attributes
from sites.policy.site import LayoutPolicy, SitePolicy
from sites.policy.submit_names import HIGH_PRIORITY
from sites.rules.rule import Answer, Rule, RuleKind, Standing


class Pairs(RuleKind):
    remedies = {
        "Pair": "ask a coordinator to add its user to `high_priority_users` at",
        "Partner": "wait for the high-priority job to end at",
    }
    guards_layout = True

    def rules(self, policy: SitePolicy, layouts: Sequence[LayoutPolicy]) -> Iterable[Rule]:
        if layout := pairs.paired_layout(layouts):
            is_urgent, who = job_attributes.is_true(HIGH_PRIORITY), f"jobs with +{HIGH_PRIORITY} = true"
            if not layout.high_priority_users.is_everyone:
                is_urgent += f" && ({layout.high_priority_users.as_classad()})"
                who += f" from {layout.high_priority_users}"
            refusal = f"high-priority slots take only {who}, and low-priority slots only other jobs"
            yield Rule("Pair", f"ifThenElse({is_urgent}, !({pairs.IS_LOW}), !({pairs.IS_HIGH}))", refusal)
            yield Rule("Partner", f"!({pairs.YIELDS}) || ({pairs.JUST_CLAIMED})", "partner slot busy")

    def changes(self, old: SitePolicy, new: SitePolicy) -> Iterable[str]:
        yield from new.layout.high_priority_users.changes_from(old.layout.high_priority_users, "High-priority users")
        yield from new.layout.never_suspend.changes_from(old.layout.never_suspend, "Users who are never suspended")

    def standing(self, policy: SitePolicy, user: str) -> Iterable[Standing]:
        if policy.layout.kind == "suspendable":
            may = "may" if policy.layout.high_priority_users.holds(user) else "may not"
            yield Standing(Answer.YES, f"This user {may} send high-priority jobs.")
