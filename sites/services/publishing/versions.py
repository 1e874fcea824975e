"""The published versions of groups and tiers, and the drafts of them that go out with a site or the pool."""

from datetime import datetime
from typing import Any

from django.utils import timezone

from poolpolicy.core.publishing.models import Revision
from sites.models import Group, SharedVersion, Site
from sites.models.shared import CARRIED, Shared, Sharing
from sites.policy.effects import Fields
from sites.policy.who import groups_in
from sites.services.previews.proposals import Proposal
from sites.services.publishing.plan import Plan


def add_version(
    plan: Plan, shared: Shared, fields: Fields, reason: str, made: list[Revision], action: str = "publish"
) -> SharedVersion:
    """It takes the time of the revisions that go with it, by which a rollback finds the version of its day."""
    time: datetime = made[0].time if made else timezone.now()
    number = (shared.versions.values_list("number", flat=True).first() or 0) + 1
    details = {"author": plan.actor.username, "reason": reason, "time": time, "is_trial": plan.is_read_only}
    return shared.versions.create(number=number, fields=fields, action=action, **details)


def carried_by(proposal: Proposal) -> tuple[dict[str, dict[str, Any]], list[Shared]]:
    """Returns the facts, by channel, of the shared drafts that go out ahead of their versions, and those objects."""
    sharing, groups = Sharing(), Group.objects.in_bulk(field_name="name")
    sites: dict[str, Site] = {site.key: site for site, _ in proposal.sites}
    lineage: dict[str, dict[str, Any]] = {}
    ahead: dict[str, Shared] = {}
    for key, policy in proposal.policies.items():
        used: list[Shared] = [groups[name] for name in sorted(groups_in(policy))]
        for shared in used + ([*sites[key].tiers] if key in sites else []):
            version, fields = sharing.version_of(shared), shared.draft_fields()
            if version is None or version.fields != fields:
                ahead[shared.shared_key] = shared
            if version and version.fields != fields:
                carried = lineage.setdefault(key, {CARRIED: {}})[CARRIED]
                carried[shared.shared_key] = {"after": version.number, "fields": fields}
    return lineage, list(ahead.values())


def catch_up(plan: Plan, ahead: list[Shared], reason: str, made: list[Revision]) -> None:
    """Makes a draft the published version once all that use it have been sent it. Their audit entries stand for it."""
    sharing = Sharing()
    for shared in ahead:
        sent = (sharing.last_sent(shared, user) for user in sharing.users_of(shared))
        # A window follows only versions, so it has not been sent this draft.
        is_everywhere = all(fields == shared.draft_fields() for fields in sent) and not sharing.windows_using(shared)
        if sharing.version_of(shared) is None or is_everywhere:
            add_version(plan, shared, shared.draft_fields(), reason, made)
