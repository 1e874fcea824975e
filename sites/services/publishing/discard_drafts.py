"""Setting a draft back to what is published."""

from poolpolicy.core.accounts.models import User
from poolpolicy.core.publishing import drafts
from poolpolicy.core.publishing.lock import policy_lock
from poolpolicy.core.web.errors import ConflictError
from sites.models import Pool, Qos, Site
from sites.models.classes import with_tier_names
from sites.models.published_policies import published_of, published_pool_policy
from sites.models.shared import Shared
from sites.models.tier import drafted_name, tier_published_as
from sites.policy.effects import pool_fields, qos_fields, site_fields


def discard_draft(*, actor: User, site: Site, version: str | None = None) -> Site:
    """Sets the site's own fields back. Its tier and groups are shared, so their drafts stay."""
    with policy_lock():
        site = drafts.reload(actor, site, version)
        if (published := published_of(site.key)) is None:
            raise ConflictError(f"Site {site} has never been published, so there is nothing to go back to.")
        values = site_fields(published.policy)
        # After a rollback the published tier may be one that has been deleted. The site then stays pending.
        values["tier"] = tier_published_as(values["tier"]) or site.tier
        values["classes"] = with_tier_names(values["classes"], drafted_name)
        return drafts.save(actor=actor, draft=site, values=values, reason="Discarded the draft")


def discard_shared(*, actor: User, shared: Shared, version: str | None = None) -> Shared:
    with policy_lock():
        shared = drafts.reload(actor, shared, version)
        if (published := shared.versions.first()) is None:
            raise ConflictError(f"The {shared.title} has never been published, so there is nothing to go back to.")
        return drafts.save(actor=actor, draft=shared, values=published.fields, reason="Discarded the draft")


def discard_pool_draft(*, actor: User, version: str | None = None) -> Pool:
    with policy_lock():
        pool = drafts.reload(actor, Pool.load(), version)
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
