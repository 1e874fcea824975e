"""Ending the management of a site: publishing a neutral file, and then archiving it."""

from poolpolicy.core.accounts.models import User
from poolpolicy.core.audit.log import record
from poolpolicy.core.pool.status import current_status
from poolpolicy.core.publishing import drafts
from poolpolicy.core.publishing.lock import policy_lock
from poolpolicy.core.publishing.models import Hold, Revision, Target
from poolpolicy.core.publishing.progress import all_targets, progress_of
from poolpolicy.core.web.errors import ConflictError
from sites.models import Block, Site, Window
from sites.models.published_policies import published_of
from sites.models.tier import default_tier
from sites.policy.site import SitePolicy
from sites.services.blocks import lift_block
from sites.services.polls.current_slots import current_slots
from sites.services.polls.readings import wait_for_readings
from sites.services.polls.site_list import rollout_of
from sites.services.publishing.new_revisions import plan_sites
from sites.services.publishing.plan import Plan, carry_out


def release_site(
    *, actor: User, site: Site, reason: str, version: str | None = None, accept_obstacles: bool = False
) -> Revision:
    """The neutral file has no layout, and lets every job in. It keeps the stamps, by which the release is confirmed."""

    def build(plan: Plan) -> Revision:
        draft = drafts.reload(actor, site, version)
        if window := Window.live().filter(site=draft).first():
            raise ConflictError(f"The window {window} would be lost. End or delete it first.")
        neutral = SitePolicy(draft.key, draft.name, hosts=tuple(draft.hosts), released=True)
        return plan_sites(plan, [(draft, neutral)], "release", reason, accept_obstacles=accept_obstacles)[0]

    site.authorize(actor)
    wait_for_readings([site.key])
    return carry_out(actor, build)


def remove_site(*, actor: User, site: Site, version: str | None = None, reason: str = "") -> None:
    """Deletes a site that was never published, and archives one whose release is confirmed."""
    for block in Block.active().filter(site=_removable(actor, site, version)):
        lift_block(actor=actor, block=block)
    with policy_lock():
        site = _removable(actor, site, version)
        if Block.active().filter(site=site).exists():
            raise ConflictError(f"Site {site} was blocked meanwhile. Lift that block first.")
        if published_of(site.key) is None:
            return drafts.delete(actor=actor, draft=site, reason=reason)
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
            link=site.url_of_page("history"),
        )
        site.blocks.all().delete()
        site.entries.all().delete()
        # It lets go of its tier and groups, so that they can be deleted.
        Site.objects.filter(pk=site.pk).update(archived=True, tier=default_tier(), classes=[])


def _removable(actor: User, site: Site, version: str | None) -> Site:
    site = drafts.reload(actor, site, version)
    if published_of(site.key) is None:
        site.check_delete()
    elif obstacle := why_not_archived(site):
        raise ConflictError(obstacle)
    return site


def why_not_archived(site: Site) -> str:
    published = published_of(site.key)
    if published is None or not published.policy.released:
        return f"Site {site} has revisions, and its nodes may still run them. Release it first."
    if Hold.objects.filter(channel=site.key).exists():
        return "The neutral file is held back, and has not gone out. See Policy, Targets."
    for target in all_targets().filter(channel=site.key):
        progress = progress_of(target).delivery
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
