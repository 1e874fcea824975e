"""Publishing the draft of a site, of every site that uses a tier or group, or of the pool."""

from poolpolicy.core.accounts.models import User
from poolpolicy.core.publishing import drafts
from poolpolicy.core.publishing.header import POOL
from poolpolicy.core.publishing.models import Revision
from poolpolicy.core.publishing.revisions import check_digest
from sites.models import Group, Pool, Site, Tier
from sites.models.group import all_groups
from sites.policy.codec import content_digest
from sites.services.polls.inventory import refuse_impossible
from sites.services.polls.readings import wait_for_readings
from sites.services.previews.affected_sites import affected_by, digest_of_all
from sites.services.publishing.new_revisions import plan_pool, plan_sites
from sites.services.publishing.plan import Plan, carry_out
from sites.services.publishing.unseen_changes import Policy, refuse_unseen


def publish_site(
    *,
    actor: User,
    site: Site,
    reason: str,
    digest: str | None = None,
    version: str | None = None,
    accept_obstacles: bool = False,
) -> Revision:
    def build(plan: Plan) -> Revision:
        draft = drafts.reload(actor, site, version)
        policy = draft.policy(all_groups())
        _refuse_if_not_seen(actor, draft, policy, digest, f"site {draft}, its tier or a group")
        refuse_impossible(draft, policy.layout)
        return plan_sites(plan, [(draft, policy)], "publish", reason, accept_obstacles=accept_obstacles)[0]

    site.authorize(actor)
    wait_for_readings([site.key])
    return carry_out(actor, build)


def publish_together(
    *,
    actor: User,
    shared: Tier | Group,
    reason: str,
    digest: str | None = None,
    version: str | None = None,
    accept_obstacles: bool = False,
) -> list[Revision]:
    """Publishes every published site that uses a tier or group, all or none."""

    def build(plan: Plan) -> list[Revision]:
        affected = affected_by(drafts.reload(actor, shared, version))
        check_digest(digest_of_all(affected), digest, f"{shared.noun} {shared}, or a site that uses it,")
        for site, policy in affected:
            site.authorize(actor)
            refuse_impossible(site, policy.layout)
        return plan_sites(plan, affected, "publish", reason, accept_obstacles=accept_obstacles)

    shared.authorize(actor)
    wait_for_readings([site.key for site, _ in affected_by(shared)])
    return carry_out(actor, build)


def publish_pool(
    *, actor: User, reason: str, digest: str | None = None, version: str | None = None, accept_obstacles: bool = False
) -> Revision:
    def build(plan: Plan) -> Revision:
        pool = drafts.reload(actor, Pool.load(), version)
        _refuse_if_not_seen(actor, pool, policy := pool.policy(), digest, "the pool's policy")
        return plan_pool(plan, policy, "publish", reason, accept_obstacles=accept_obstacles)

    Pool.load().authorize(actor)
    wait_for_readings([POOL])
    return carry_out(actor, build)


def _refuse_if_not_seen(actor: User, draft: Site | Pool, policy: Policy, digest: str | None, subject: str) -> None:
    check_digest(content_digest(policy), digest, subject)
    if digest is None:
        refuse_unseen(actor, draft, policy)
