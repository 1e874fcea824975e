"""Taking out of a draft what a rollback takes out of the published policy. Other unpublished edits stay.

A rollback must never fail over its draft. What the draft cannot take stays there, and unseen_changes.py then keeps it
from going out unnoticed.
"""

from collections.abc import Callable
from functools import partial

from django.core.exceptions import ValidationError

from poolpolicy.core.accounts.models import User
from poolpolicy.core.publishing import drafts
from poolpolicy.core.publishing.drafts import Draft
from sites.models import Pool, Qos, Site, Tier
from sites.policy.effects import Fields, merged_into, pool_fields, qos_fields, site_fields
from sites.policy.pool import PoolPolicy
from sites.policy.site import SitePolicy

Step = Callable[[], object]


def undo_in_site(*, actor: User, site: Site, published: SitePolicy, restored: SitePolicy, reason: str) -> None:
    # A release leaves the draft alone, and so does going to or from one.
    if published.released or restored.released:
        return
    values = merged_into(site.as_data(), site_fields(published), site_fields(restored))
    if "tier" in values and (tier := Tier.objects.filter(name=values.pop("tier")).first()):
        values["tier"] = tier
    _as_far_as_valid(_saves(actor, site, values, reason))


def undo_in_pool(*, actor: User, pool: Pool, published: PoolPolicy, restored: PoolPolicy, reason: str) -> None:
    before, after = ({qos.name: qos_fields(qos) for qos in policy.classes} for policy in (published, restored))
    present = {qos.name: qos for qos in Qos.objects.all()}
    steps = _saves(actor, pool, merged_into(pool.as_data(), pool_fields(published), pool_fields(restored)), reason)
    for name in sorted(before | after):
        qos = present.get(name)
        if qos is None and name not in before:
            steps.append(partial(drafts.save, actor=actor, draft=Qos(), values=after[name], reason=reason))
        elif qos and name not in after and qos.as_data() == before[name]:
            steps.append(partial(drafts.delete, actor=actor, draft=qos, reason=reason))
        elif qos and name in before and name in after:
            steps += _saves(actor, qos, merged_into(qos.as_data(), before[name], after[name]), reason)
    _as_far_as_valid(steps)


def _saves(actor: User, draft: Draft, values: Fields, reason: str) -> list[Step]:
    """All the values at once, and then each alone, which changes nothing if the first has worked."""
    parts = [values, *({field: value} for field, value in values.items())] if values else []
    return [partial(drafts.save, actor=actor, draft=draft, values=part, reason=reason) for part in parts]


def _as_far_as_valid(steps: list[Step]) -> None:
    """A step that is refused is tried again after the others, which may have been in its way."""
    refused = []
    for step in steps:
        try:
            step()
        except ValidationError:
            refused.append(step)
    if len(refused) < len(steps):
        _as_far_as_valid(refused)
