"""Publishing an old revision's policy again, and taking out of the draft what that takes out of the published policy.

A rollback must never fail because of its draft. What the draft cannot take stays there, and unseen_changes.py then
keeps it from going out unnoticed.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from django.core.exceptions import ValidationError

from poolpolicy.core.accounts.models import User
from poolpolicy.core.publishing import drafts
from poolpolicy.core.publishing.drafts import Draft
from poolpolicy.core.publishing.header import POOL
from poolpolicy.core.publishing.models import Revision
from poolpolicy.core.publishing.revisions import clean_reason
from sites.models import Pool, Qos, Site, Tier
from sites.models.group import all_groups
from sites.policy.codec import from_data
from sites.policy.effects import Fields, merged_into, pool_fields, qos_fields, site_fields
from sites.policy.pool import PoolPolicy
from sites.policy.site import SitePolicy
from sites.policy.who import P, with_home_domains
from sites.services.polls.inventory import refuse_impossible
from sites.services.polls.readings import wait_for_readings
from sites.services.publishing.new_revisions import plan_pool, plan_sites
from sites.services.publishing.plan import Plan, carry_out

Step = Callable[[], object]


def roll_back_site(
    *, actor: User, site: Site, revision: int, reason: str, version: str | None = None, accept_obstacles: bool = False
) -> Revision:
    """The old policy is taken as it was resolved then, whatever has become of its tier and groups."""

    def build(plan: Plan) -> Revision:
        draft = drafts.reload(actor, site, version)
        old, present = _stored(site.key, revision, SitePolicy), plan.newest.published[site.key].policy
        # An old name or host pattern may be another site's by now.
        policy = replace(old, name=present.name, hosts=present.hosts)
        refuse_impossible(draft, policy.layout)
        plan.then(_undo_in_site, actor, draft, present, policy, clean_reason(reason))
        return plan_sites(plan, [(draft, policy)], "rollback", reason, accept_obstacles=accept_obstacles)[0]

    site.authorize(actor)
    wait_for_readings([site.key])
    return carry_out(actor, build)


def roll_back_pool(
    *, actor: User, revision: int, reason: str, version: str | None = None, accept_obstacles: bool = False
) -> Revision:
    def build(plan: Plan) -> Revision:
        pool, policy = drafts.reload(actor, Pool.load(), version), _stored(POOL, revision, PoolPolicy)
        plan.then(_undo_in_pool, actor, pool, plan.newest.pool_policy, policy, clean_reason(reason))
        return plan_pool(plan, policy, "rollback", reason, accept_obstacles=accept_obstacles)

    Pool.load().authorize(actor)
    wait_for_readings([POOL])
    return carry_out(actor, build)


def _stored(key: str, number: int, kind: type[P]) -> P:
    """Returns a revision's policy, with today's home domains."""
    if (revision := Revision.objects.filter(channel=key, number=number).first()) is None:
        raise ValidationError({"revision": f"There is no revision {number}. The History tab lists them."})
    return with_home_domains(from_data(revision.policy, kind), all_groups().home_domains)


def _undo_in_site(actor: User, site: Site, published: SitePolicy, restored: SitePolicy, reason: str) -> None:
    # A release leaves the draft alone, and so does going to or from one.
    if published.released or restored.released:
        return
    values = merged_into(site.as_data(), site_fields(published), site_fields(restored))
    if "tier" in values and (tier := Tier.objects.filter(name=values.pop("tier")).first()):
        values["tier"] = tier
    _as_far_as_valid(_saves(actor, site, values, reason))


def _undo_in_pool(actor: User, pool: Pool, published: PoolPolicy, restored: PoolPolicy, reason: str) -> None:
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
    """Returns steps that save all the values at once, and then each alone, in case the first step is refused."""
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
