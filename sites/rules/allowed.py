"""Only the users on a site's list may run there."""

from collections.abc import Iterable, Sequence

from sites.policy.site import LayoutPolicy, SitePolicy
from sites.rules.rule import Answer, JobAttributes, Rule, RuleKind, Standing


class AllowedUsers(RuleKind):
    form_fields = ("allowed_users",)

    def rules(self, policy: SitePolicy, layouts: Sequence[LayoutPolicy]) -> Iterable[Rule]:
        if not policy.allowed_users.is_everyone:
            yield Rule("Allowed", policy.allowed_users.as_classad(), f"allows only {policy.allowed_users}")

    def changes(self, old: SitePolicy, new: SitePolicy) -> Iterable[str]:
        return new.allowed_users.changes_from(old.allowed_users, "Allowed users")

    def standing(self, policy: SitePolicy, user: str) -> Iterable[Standing]:
        if not policy.allowed_users.holds(user):
            answer = Answer.SOME_JOBS if policy.allowed_users.may_hold(user) else Answer.NO
            yield Standing(answer, f"The site allows only {policy.allowed_users}.")

    def frontend_tests(self, policy: SitePolicy, attributes: JobAttributes) -> list[str]:
        return [] if policy.allowed_users.is_everyone else [policy.allowed_users.as_python()]
