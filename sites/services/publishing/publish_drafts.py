"""Publishing the draft of a site, of the pool, or of many at once."""

from collections.abc import Sequence
from typing import Any

from django.core.exceptions import ValidationError

from poolpolicy.core.accounts.models import User
from poolpolicy.core.publishing import drafts
from poolpolicy.core.publishing.header import POOL
from poolpolicy.core.publishing.models import Revision
from poolpolicy.core.publishing.revisions import check_digest, clean_reason
from poolpolicy.core.web.errors import NoChangeError
from sites.models import Pool, Site
from sites.policy.codec import content_digest
from sites.services.polls.inventory import refuse_impossible
from sites.services.polls.readings import wait_for_readings
from sites.services.previews.outdated_files import why_outdated
from sites.services.previews.proposals import Proposal, of_drafts, seen_digest
from sites.services.publishing.new_revisions import plan_proposal
from sites.services.publishing.plan import Plan, carry_out
from sites.services.publishing.unseen_changes import refuse_unseen
from sites.services.publishing.versions import carried_by, catch_up


def publish_site(*, actor: User, site: Site, **options: Any) -> Revision:
    return _publish_one(actor, site, site.key, f"site {site}, its tier or a group", **options)


def publish_pool(*, actor: User, **options: Any) -> Revision:
    return _publish_one(actor, Pool.load(), POOL, "the pool's policy", **options)


def publish_many(
    *,
    actor: User,
    sites: Sequence[Site],
    reason: str,
    digest: str,
    pool: bool = False,
    accept_obstacles: bool = False,
    only_changes: bool = False,
) -> list[Revision]:
    """Publishes the whole drafts of these sites, and of the pool if asked, all or none."""

    def build(plan: Plan) -> list[Revision]:
        fresh = [drafts.reload(actor, site, None) for site in sites]
        proposal = of_drafts(fresh, drafts.reload(actor, Pool.load(), None) if pool else None)
        if only_changes:
            refuse_unchanged(plan, proposal)
        check_digest(proposal.digest, digest, "one of these drafts, or a tier or group of theirs,")
        return _plan_drafts(plan, proposal, reason, accept_obstacles)

    if not sites and not pool:
        raise ValidationError({"sites": "Choose at least one site."})
    for draft in [*sites, *[Pool.load()] * pool]:
        draft.authorize(actor)
    wait_for_readings([site.key for site in sites] + [POOL] * pool)
    return carry_out(actor, build)


def refuse_unchanged(plan: Plan, proposal: Proposal) -> None:
    """A revision that changes nothing would still show every node as behind. Held work counts as not published."""
    for key, policy in proposal.policies.items():
        newest = plan.newest.revisions.get(key)
        if newest is None or newest.digest != content_digest(policy) or key in plan.held or why_outdated(newest):
            return
        # A block stores the negotiator's file alone.
        if key == POOL and "schedd" not in newest.files:
            return
    raise NoChangeError("There is nothing to publish: this is what is published already.")


def _publish_one(
    actor: User,
    stored: Site | Pool,
    key: str,
    subject: str,
    *,
    reason: str,
    digest: str | None = None,
    version: str | None = None,
    accept_obstacles: bool = False,
    only_changes: bool = False,
) -> Revision:
    def build(plan: Plan) -> Revision:
        draft = drafts.reload(actor, stored, version)
        proposal = of_drafts([draft]) if isinstance(draft, Site) else of_drafts([], draft)
        if only_changes:
            refuse_unchanged(plan, proposal)
        check_digest(seen_digest(policy := proposal.policies[key], plan.newest.revisions.get(key)), digest, subject)
        if digest is None:
            refuse_unseen(actor, draft, policy)
        return _plan_drafts(plan, proposal, reason, accept_obstacles)[0]

    stored.authorize(actor)
    wait_for_readings([key])
    return carry_out(actor, build)


def _plan_drafts(plan: Plan, proposal: Proposal, reason: str, accept_obstacles: bool) -> list[Revision]:
    for site, policy in proposal.sites:
        refuse_impossible(site, policy)
    lineage, ahead = carried_by(proposal)
    made = plan_proposal(plan, proposal, "publish", reason, lineage, accept_obstacles=accept_obstacles)
    plan.then(catch_up, plan, ahead, clean_reason(reason), made)
    return made
