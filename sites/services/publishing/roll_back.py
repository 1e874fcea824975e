"""Publishing an old revision's policy again, and taking out of the draft what that takes out of the published policy.

A rollback must never fail because of its draft. What the draft cannot take stays there, and unseen_changes.py then
keeps it from going out unnoticed.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import QuerySet

from poolpolicy.core.accounts.models import User
from poolpolicy.core.publishing import drafts
from poolpolicy.core.publishing.drafts import Draft
from poolpolicy.core.publishing.header import POOL
from poolpolicy.core.publishing.models import Revision
from poolpolicy.core.publishing.revisions import check_digest, clean_reason, history_of
from poolpolicy.core.web.errors import ConflictError, NoChangeError
from sites.models import Pool, Qos, Site
from sites.models.classes import with_tier_names
from sites.models.shared import CARRIED, RESTORED, Shared, Sharing
from sites.models.tier import drafted_name, tier_published_as
from sites.policy.effects import Fields, merged_into, pool_fields, qos_fields, site_fields
from sites.policy.pool import PoolPolicy
from sites.policy.site import SitePolicy
from sites.services.polls.inventory import refuse_impossible
from sites.services.polls.readings import wait_for_readings
from sites.services.previews.proposals import of_rollback
from sites.services.publishing.new_revisions import lineage_of, plan_proposal
from sites.services.publishing.plan import Plan, carry_out
from sites.services.publishing.publish_drafts import refuse_unchanged
from sites.services.publishing.publish_shared import is_news, plan_version

Step = Callable[[], object]


def roll_back(
    *,
    actor: User,
    draft: Site | Pool | Shared,
    revision: int,
    reason: str,
    expect_revision: int | None = None,
    digest: str | None = None,
    version: str | None = None,
    accept_obstacles: bool = False,
    only_changes: bool = False,
) -> list[Revision]:
    """For a group or tier, `revision` and `expect_revision` are numbers of its versions."""

    def build(plan: Plan) -> list[Revision]:
        stored = drafts.reload(actor, draft, version)
        proposal, why = of_rollback(stored, revision), clean_reason(reason)
        if only_changes and not isinstance(stored, Shared):
            refuse_unchanged(plan, proposal)
        elif only_changes and isinstance(stored, Shared) and not is_news(stored, proposal):
            raise NoChangeError(f"There is nothing to publish: {stored.title} is at that version already.")
        _refuse_overtaken(stored, expect_revision)
        check_digest(proposal.digest, digest, "a published policy")
        if isinstance(stored, Shared):
            plan.then(_undo_in_shared, actor, stored, Sharing().baselines(stored), proposal.version, why)
            return plan_version(plan, stored, proposal, "rollback", why, accept_obstacles=accept_obstacles)
        for site, policy in proposal.sites:
            refuse_impossible(site, policy)
            plan.then(_undo_in_site, actor, site, plan.newest.published[site.key].policy, policy, why)
        if isinstance(stored, Pool):
            plan.then(_undo_in_pool, actor, stored, plan.newest.pool_policy, proposal.pool, why)
        lineage = {key: _lineage(plan.newest.revisions[key], revision) for key in proposal.policies}
        return plan_proposal(plan, proposal, "rollback", why, lineage, accept_obstacles=accept_obstacles)

    drafts.reload(actor, draft, version)
    wait_for_readings(list(of_rollback(draft, revision).policies))
    return carry_out(actor, build)


def history_of_draft(draft: Site | Pool | Shared) -> QuerySet[Any]:
    """Returns its revisions or versions, the newest first."""
    return (
        draft.versions.all()
        if isinstance(draft, Shared)
        else history_of(draft.key if isinstance(draft, Site) else POOL)
    )


def _refuse_overtaken(draft: Site | Pool | Shared, expected: int | None) -> None:
    if expected is not None and (newest := history_of_draft(draft)[0]).number != expected:
        raise ConflictError(
            f"Nothing was rolled back: {newest.author} has published {newest} since you looked "
            f"({newest.reason[:200]}). Look at what a rollback would do now."
        )


def _lineage(newest: Revision, number: int) -> dict[str, Any]:
    old = Revision.objects.filter(channel=newest.channel_id, number=number).defer("files").first()
    carried = lineage_of(old).get(CARRIED, {}) | lineage_of(newest).get(CARRIED, {})
    return {RESTORED: old.time.isoformat() if old else ""} | ({CARRIED: carried} if carried else {})


def _undo_in_shared(actor: User, shared: Shared, baselines: list[Fields], restored: Fields, reason: str) -> None:
    values = shared.draft_fields()
    for before in baselines:
        values |= merged_into(values, before, restored)
    _as_far_as_valid(_saves(actor, shared, values, reason))


def _undo_in_site(actor: User, site: Site, published: SitePolicy, restored: SitePolicy, reason: str) -> None:
    # A release leaves the draft alone, and so does going to or from one.
    if published.released or restored.released:
        return
    before, after = site_fields(published), site_fields(restored)
    for fields in (before, after):
        fields["classes"] = with_tier_names(fields["classes"], drafted_name)
    values = merged_into(site.as_data(), before, after)
    if "tier" in values and (tier := tier_published_as(values.pop("tier"))):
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
