"""Publishing drafts, and rolling back."""

from dataclasses import replace

from django.core.exceptions import ValidationError

from poolpolicy.core.accounts.models import User
from poolpolicy.core.publishing import revisions
from poolpolicy.core.publishing.drafts import check_version, policy_lock
from poolpolicy.core.publishing.header import POOL
from poolpolicy.core.publishing.models import Channel, Revision
from poolpolicy.core.web.errors import ConflictError
from sites.models import Group, Pool, Site, Tier
from sites.models.group import all_groups
from sites.models.published_policies import published_pool_policy
from sites.policy.codec import content_digest, from_data
from sites.policy.pool import PoolPolicy
from sites.policy.site import SitePolicy
from sites.policy.who import with_home_domains
from sites.services.polls.inventory import refuse_impossible
from sites.services.previews.affected_sites import affected_by, digest_of_all
from sites.services.publishing.plan import revise_pool, revise_site, revise_sites
from sites.services.publishing.roll_back import undo_in_pool, undo_in_site
from sites.services.publishing.unseen_changes import refuse_unseen


def publish_site(
    *, actor: User, site: Site, reason: str, digest: str | None = None, version: str | None = None
) -> Revision:
    with policy_lock():
        site = locked_site(actor, site, version)
        policy = site.policy(all_groups())
        revisions.check_digest(content_digest(policy), digest, f"site {site}, its tier or a group")
        if digest is None:
            refuse_unseen(actor, site, policy)
        refuse_impossible(site, policy.layout)
        return revise_site(actor=actor, site=site, policy=policy, action="publish", reason=reason)


def publish_together(
    *, actor: User, shared: Tier | Group, reason: str, digest: str | None = None, version: str | None = None
) -> list[Revision]:
    """Every published site that uses a tier or group, all or none."""
    with policy_lock():
        shared = type(shared).objects.get(pk=shared.pk)
        shared.authorize(actor)
        check_version(shared, version)
        affected = affected_by(shared)
        revisions.check_digest(digest_of_all(affected), digest, f"{shared.noun} {shared}, or a site that uses it,")
        for site, policy in affected:
            site.authorize(actor)
            refuse_impossible(site, policy.layout)
        return revise_sites(actor=actor, policies=affected, action="publish", reason=reason)


def publish_pool(*, actor: User, reason: str, digest: str | None = None, version: str | None = None) -> Revision:
    with policy_lock():
        pool = locked_pool(actor, version)
        policy = pool.policy()
        revisions.check_digest(content_digest(policy), digest, "the pool's policy")
        if digest is None:
            refuse_unseen(actor, pool, policy)
        return revise_pool(actor=actor, policy=policy, action="publish", reason=reason)


def roll_back_site(*, actor: User, site: Site, revision: int, reason: str, version: str | None = None) -> Revision:
    """The old policy as it was resolved then, whatever has become of its tier and groups."""
    with policy_lock():
        site = locked_site(actor, site, version)
        old, present = (from_data(_stored(site.key, n).policy, SitePolicy) for n in (revision, _newest(site.key)))
        # An old name or host pattern may be another site's by now.
        policy = with_home_domains(replace(old, name=present.name, hosts=present.hosts), all_groups().home_domains)
        refuse_impossible(site, policy.layout)
        undo_in_site(actor=actor, site=site, published=present, restored=policy, reason=revisions.clean_reason(reason))
        return revise_site(actor=actor, site=site, policy=policy, action="rollback", reason=reason)


def roll_back_pool(*, actor: User, revision: int, reason: str, version: str | None = None) -> Revision:
    with policy_lock():
        pool, reason = locked_pool(actor, version), revisions.clean_reason(reason)
        policy = with_home_domains(from_data(_stored(POOL, revision).policy, PoolPolicy), all_groups().home_domains)
        undo_in_pool(actor=actor, pool=pool, published=published_pool_policy(), restored=policy, reason=reason)
        return revise_pool(actor=actor, policy=policy, action="rollback", reason=reason)


def locked_site(actor: User, site: Site, version: str | None) -> Site:
    """The site as it is now that the policy lock is held."""
    if (current := Site.objects.filter(pk=site.pk).first()) is None:
        raise ConflictError(f"Site {site} was removed meanwhile.")
    current.authorize(actor)
    check_version(current, version)
    return current


def locked_pool(actor: User, version: str | None) -> Pool:
    pool = Pool.load()
    pool.authorize(actor)
    check_version(pool, version)
    return pool


def _newest(key: str) -> int:
    return Channel.objects.filter(key=key).values_list("number", flat=True).first() or 0


def _stored(key: str, number: int) -> Revision:
    if (revision := Revision.objects.filter(channel=key, number=number).first()) is None:
        raise ValidationError({"revision": f"There is no revision {number}. The History tab lists them."})
    return revision
