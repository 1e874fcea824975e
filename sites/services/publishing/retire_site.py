"""Letting go of a site: discarding its draft, publishing a neutral file, and archiving it."""

from poolpolicy.core.accounts.models import User
from poolpolicy.core.audit.log import record
from poolpolicy.core.pool.status import current_status
from poolpolicy.core.publishing import delivery, drafts
from poolpolicy.core.publishing.drafts import policy_lock
from poolpolicy.core.publishing.models import Hold, Revision, Target
from poolpolicy.core.web.errors import ConflictError
from sites.models import Block, Pool, Qos, Site, Tier
from sites.models.published_policies import published_of, published_pool_policy
from sites.models.tier import default_tier
from sites.policy.effects import pool_fields, qos_fields, site_fields
from sites.policy.site import SitePolicy
from sites.services.blocks import lift_block
from sites.services.polls.current_slots import current_slots
from sites.services.polls.site_list import rollout_of
from sites.services.publishing.plan import revise_site
from sites.services.publishing.publish_drafts import locked_pool, locked_site


def discard_draft(*, actor: User, site: Site, version: str | None = None) -> Site:
    """Sets the site's own fields back. Its tier and groups are shared, so their drafts stay."""
    with policy_lock():
        site = locked_site(actor, site, version)
        if (published := published_of(site.key)) is None:
            raise ConflictError(f"Site {site} has never been published, so there is nothing to go back to.")
        values = site_fields(published.policy)
        # Where the published tier has been renamed or deleted, the site keeps its present one, and so stays pending.
        values["tier"] = Tier.objects.filter(name=values["tier"]).first() or site.tier
        return drafts.save(actor=actor, draft=site, values=values, reason="Discarded the draft")


def discard_pool_draft(*, actor: User, version: str | None = None) -> Pool:
    with policy_lock():
        pool = locked_pool(actor, version)
        published, reason = published_pool_policy(), "Discarded the draft"
        classes = {old.name: qos_fields(old) for old in published.classes}
        # All that differ go first, or one that is put back could overlap one that is yet to go.
        for qos in Qos.objects.all():
            if qos.as_data() != classes.get(qos.name):
                drafts.delete(actor=actor, draft=qos, reason=reason)
        for name, fields in classes.items():
            if not Qos.objects.filter(name=name).exists():
                drafts.save(actor=actor, draft=Qos(), values=fields, reason=reason)
        return drafts.save(actor=actor, draft=pool, values=pool_fields(published), reason=reason)


def release_site(*, actor: User, site: Site, reason: str, version: str | None = None) -> Revision:
    """The neutral file has no layout, and lets every job in. It keeps the stamps, by which the release is confirmed."""
    with policy_lock():
        site = locked_site(actor, site, version)
        neutral = SitePolicy(site.key, site.name, hosts=tuple(site.hosts), released=True)
        return revise_site(actor=actor, site=site, policy=neutral, action="release", reason=reason)


def remove_site(*, actor: User, site: Site, version: str | None = None, reason: str = "") -> None:
    """Deletes a site that was never published, and archives one whose release is confirmed."""
    with policy_lock():
        site = locked_site(actor, site, version)
        for block in Block.active().filter(site=site):
            lift_block(actor=actor, block=block)
        if published_of(site.key) is None:
            return drafts.delete(actor=actor, draft=site, reason=reason)
        if obstacle := why_not_archived(site):
            raise ConflictError(obstacle)
        for target in Target.objects.filter(channel=site.key):
            record(actor=actor, action="delete", kind=target.noun, name=str(target), before=target.as_data())
            target.delete()
        # Its pull tokens stay, so that a node that is down now gets the neutral file when it returns.
        record(
            actor=actor,
            action="archive",
            kind="site",
            name=site.name,
            before=site.as_data(),
            reason=reason,
            link=f"{site.get_absolute_url()}history/",
        )
        site.blocks.all().delete()
        # It lets go of its tier and groups, so that they can be deleted.
        Site.objects.filter(pk=site.pk).update(archived=True, tier=default_tier())


def why_not_archived(site: Site) -> str:
    published = published_of(site.key)
    if published is None or not published.policy.released:
        return f"Site {site} has revisions, and its nodes may still run them. Release it first."
    if Hold.objects.filter(channel=site.key).exists():
        return "The neutral file is held back, and has not gone out. See Policy, Targets."
    for target in delivery.all_targets().filter(channel=site.key):
        progress = delivery.progress(target).delivery
        if progress.delivered != published.number or progress.is_unsent:
            return f"The neutral file has not reached {target}."
    status = current_status()
    if status.problems or not status.as_of or status.as_of.timestamp() < published.time:
        return "The release is not confirmed until a later poll, which the whole pool answers."
    # A node without a file of ours has nothing to let go of.
    waiting = [node for node in rollout_of(site, current_slots()).nodes if node.revision and node.is_unsettled]
    if waiting:
        return f"The release is not confirmed: {len(waiting):,} to go, such as {waiting[0].name} ({waiting[0].state})."
    return ""
