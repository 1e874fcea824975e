"""Publishing a group or tier alone. No draft of a site or of the pool goes out with it."""

from django.core.exceptions import ValidationError

from poolpolicy.core.accounts.access import require
from poolpolicy.core.accounts.models import Role, User
from poolpolicy.core.audit.log import record
from poolpolicy.core.publishing import drafts
from poolpolicy.core.publishing.models import Revision
from poolpolicy.core.publishing.revisions import check_digest, clean_reason
from poolpolicy.core.web.errors import NoChangeError
from sites.models import Group, Tier
from sites.models.shared import Shared, Sharing
from sites.policy.effects import Fields
from sites.policy.who import Who
from sites.services.polls.readings import wait_for_readings
from sites.services.previews.proposals import Proposal, proposal_of
from sites.services.publishing.new_revisions import lineage_of, plan_proposal
from sites.services.publishing.plan import Plan, carry_out
from sites.services.publishing.unseen_changes import refuse_unseen_in_shared
from sites.services.publishing.versions import add_version

# The action in the audit log of a site or pool that takes a change of a group or tier, and nothing of its own draft.
FOLLOW = "follow"


def publish_shared(
    *,
    actor: User,
    shared: Shared,
    reason: str,
    digest: str | None = None,
    version: str | None = None,
    accept_obstacles: bool = False,
    only_changes: bool = False,
) -> list[Revision]:
    """Returns the revisions of the sites, and of the pool, that change with it. They are all stored, or none."""

    def build(plan: Plan) -> list[Revision]:
        draft = drafts.reload(actor, shared, version)
        proposal = proposal_of(draft)
        if only_changes and not is_news(draft, proposal):
            raise NoChangeError(f"There is nothing to publish: {draft.title} is as published.")
        check_digest(proposal.digest, digest, f"{draft.title}, or a published policy that uses it,")
        if digest is None:
            refuse_unseen_in_shared(actor, draft)
        return plan_version(plan, draft, proposal, "publish", reason, accept_obstacles=accept_obstacles)

    shared.authorize(actor)
    wait_for_readings(list(proposal_of(shared).policies))
    return carry_out(actor, build)


def is_news(shared: Shared, proposal: Proposal) -> bool:
    return bool(proposal.policies) or Sharing().baselines(shared) != [proposal.version]


def plan_version(
    plan: Plan, shared: Shared, proposal: Proposal, action: str, reason: str, *, accept_obstacles: bool
) -> list[Revision]:
    reason = clean_reason(reason)
    if not is_news(shared, proposal):
        return []
    if accept_obstacles:
        require(plan.actor, Role.COORDINATOR)
    if faults := proposal.faults:
        raise ValidationError(faults)
    lineage = {key: lineage_of(plan.newest.revisions[key]) for key in proposal.policies}
    made = plan_proposal(plan, proposal, FOLLOW, reason, lineage, accept_obstacles=accept_obstacles)
    plan.then(_store, plan, shared, proposal.version, action, reason, made)
    return made


def _store(plan: Plan, shared: Shared, fields: Fields, action: str, reason: str, made: list[Revision]) -> None:
    previous = shared.versions.first()
    version = add_version(plan, shared, fields, reason, made, action)
    # A tier takes the published members of a group, so a group that has no version yet gets its first.
    named = Who(tuple(fields["users"] or ())).groups if isinstance(shared, Tier) else []
    for group in Group.objects.filter(name__in=named, versions=None):
        add_version(plan, group, group.draft_fields(), reason, made)
    record(
        actor=plan.actor,
        action=action,
        kind=shared.noun,
        name=str(shared),
        before=previous.fields | {"version": previous.number} if previous else None,
        after=fields | {"version": version.number},
        reason=reason,
        link=shared.url_of_page("history"),
    )
