"""The users on a site's list may not run there, whatever any other list says."""

from collections.abc import Iterable, Sequence

from sites.policy.site import LayoutPolicy, SitePolicy
from sites.policy.who import Who
from sites.rules.rule import Answer, JobAttributes, Rule, RuleKind, Standing


class DeniedUsers(RuleKind):
    form_fields = ("denied_users",)

    def rules(self, policy: SitePolicy, layouts: Sequence[LayoutPolicy]) -> Iterable[Rule]:
        if not policy.denied_users.is_nobody:
            yield Rule("Denied", f"!({policy.denied_users.as_classad()})", f"denies {policy.denied_users}")

    def changes(self, old: SitePolicy, new: SitePolicy) -> Iterable[str]:
        return new.denied_users.changes_from(old.denied_users, "Denied users")

    def standing(self, policy: SitePolicy, user: str) -> Iterable[Standing]:
        if policy.denied_users.holds(user):
            yield Standing(Answer.NO, "The site denies this user.")
        elif policy.denied_users.may_hold(user):
            yield Standing(Answer.YES, f"It denies jobs of {Who.of(*policy.denied_users.identities)}.")

    def frontend_tests(self, policy: SitePolicy, attributes: JobAttributes) -> list[str]:
        return [] if policy.denied_users.is_nobody else [f"not {policy.denied_users.as_python()}"]
