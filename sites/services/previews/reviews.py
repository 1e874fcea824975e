"""All that is shown before a publish, apart from what it does to the queue."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from django.core.exceptions import ValidationError

from poolpolicy.core.memo import while_unchanged
from sites.models import Pool, Site
from sites.models.shared import Shared
from sites.services.previews.proposals import Proposal, of_drafts, of_rollback, proposal_of
from sites.services.previews.unpublished_changes import (
    Pending,
    pending_pool,
    pending_site,
    pending_together,
    pending_version,
)
from sites.services.previews.warnings import Advice, advice_on, advice_on_drafts, advice_on_pool, advice_on_rollback


@dataclass(frozen=True)
class Review:
    proposal: Proposal
    pending: Pending
    advice: Advice


@while_unchanged()
def review_of(draft: Site | Pool | Shared) -> Review:
    """The draft may be unsaved."""
    if isinstance(draft, Pool):
        return Review(Proposal([], policy := draft.policy()), pending_pool(policy), advice_on_pool(draft, policy))
    proposal = proposal_of(draft)
    return Review(proposal, _pending(draft, proposal), advice_on(draft, proposal))


@while_unchanged()
def review_of_drafts(sites: Sequence[Site], pool: bool = False) -> Review:
    if not sites and not pool:
        raise ValidationError({"sites": "Choose at least one site."})
    proposal = of_drafts(sites, Pool.load() if pool else None)
    return Review(proposal, pending_together(proposal), advice_on_drafts(proposal))


@while_unchanged()
def review_of_rollback(draft: Site | Pool | Shared, number: int) -> Review:
    proposal = of_rollback(draft, number)
    return Review(proposal, replace(_pending(draft, proposal), digest=proposal.digest), advice_on_rollback(proposal))


def _pending(draft: Site | Pool | Shared, proposal: Proposal) -> Pending:
    if isinstance(draft, Shared):
        return pending_version(draft, proposal)
    return pending_pool(proposal.pool) if proposal.pool else pending_site(proposal.sites[0][1])
