"""What publishing a draft would change, and how two revisions differ."""

import difflib
from dataclasses import dataclass, replace

from poolpolicy.core.publishing import revisions
from poolpolicy.core.publishing.header import POOL
from poolpolicy.core.publishing.models import Revision
from sites.layouts.changes import needs_restart
from sites.models import Pool, Site
from sites.models.group import all_groups
from sites.models.published_policies import published_pool_policy, read_ahead
from sites.models.shared import Shared, Sharing
from sites.policy.codec import from_data
from sites.policy.pool import PoolPolicy
from sites.policy.site import SitePolicy
from sites.qos.changes import pool_changes
from sites.render.node_file import render_site
from sites.render.overlay import without_digests, without_overlay
from sites.render.revision_files import pool_files
from sites.rules.changes import site_changes
from sites.services.polls.current_slots import current_slots
from sites.services.previews.dated import without_ended
from sites.services.previews.outdated_files import why_outdated
from sites.services.previews.proposals import Proposal, seen_digest
from sites.services.previews.shared_changes import changes_since
from sites.services.publishing.moved_nodes import former_sites, policies_in_use

# The other files say the same in other forms.
_FILES_COMPARED = ("condor", "negotiator", "schedd", "slurm")


@dataclass(frozen=True)
class Pending:
    digest: str
    published: Revision | None
    changed: bool
    words: list[str]
    diff: str
    needs_restart: bool = False


def pending_site(policy: SitePolicy) -> Pending:
    return _pending_site(policy, revisions.latest(policy.key))


def _pending_site(policy: SitePolicy, published: Revision | None) -> Pending:
    old = without_ended(from_data(published.policy, SitePolicy)) if published else None
    former, outdated = former_sites(policy, current_slots()), why_outdated(published)
    # Under the published number, so that the diff shows policy and not stamps.
    rendered = render_site(policy, published.number if published else 1, policies_in_use(policy.key, former))
    return Pending(
        digest=seen_digest(policy, published),
        published=published,
        changed=old != policy or bool(outdated),
        words=site_changes(old, policy) + outdated,
        diff=_draft_diff(published, {"condor": rendered}) if old != policy or outdated else "",
        needs_restart=needs_restart(old, policy, gains_nodes=bool(old and set(policy.hosts) - set(old.hosts))),
    )


def pending_together(proposal: Proposal) -> Pending:
    read_ahead(keys := [policy.key for _, policy in proposal.sites])
    published = revisions.with_files(keys)
    each = [(str(site), _pending_site(policy, published.get(policy.key))) for site, policy in proposal.sites]
    each += [("The pool", pending_pool(proposal.pool))] if proposal.pool else []
    return Pending(
        digest=proposal.digest,
        published=None,
        changed=any(pending.changed for _, pending in each),
        words=[f"{name}: {words}" for name, pending in each for words in pending.words],
        diff="".join(pending.diff for _, pending in each),
        needs_restart=any(pending.needs_restart for _, pending in each),
    )


def pending_version(shared: Shared, proposal: Proposal) -> Pending:
    """Where no policy would change, it says how the group or tier itself would."""
    pending, baselines = pending_together(proposal), Sharing().baselines(shared)
    first = [f"The {shared.noun} gets its first version."]
    own = changes_since(shared, baselines, proposal.version) if baselines and proposal.version else first
    if pending.changed or not own:
        return pending
    return replace(pending, changed=True, words=[*own, "No published policy changes with it."])


def pending_pool(policy: PoolPolicy) -> Pending:
    published, old = revisions.latest(POOL), published_pool_policy()
    diff, outdated = (
        _draft_diff(published, pool_files(policy, published.number if published else 1)),
        why_outdated(published),
    )
    words = pool_changes(old, policy) + outdated
    return Pending(seen_digest(policy, published), published, old != policy or bool(outdated), words, diff)


def pending_drafts() -> list[tuple[Site | Pool, list[str]]]:
    """Each draft that differs from what is published, with the difference in words."""
    sites, groups = list(Site.objects.select_related("tier")), all_groups()
    newest = revisions.latest_of([POOL, *(site.key for site in sites)])
    found: list[tuple[Site | Pool, list[str]]] = []
    for site in sites:
        revision, new = newest.get(site.key), site.policy(groups)
        old, outdated = from_data(revision.policy, SitePolicy).undated if revision else None, why_outdated(revision)
        if (old != new or outdated) and not (old and old.released):
            found.append((site, site_changes(old, new) + outdated))
    pool = Pool.load()
    if words := pool_changes(published_pool_policy(), pool.policy()) + why_outdated(newest.get(POOL)):
        found.append((pool, words))
    return found


def compare(old: Revision | None, new: Revision) -> tuple[list[str], str]:
    if new.channel_id == POOL:
        words = pool_changes(
            from_data(old.policy, PoolPolicy) if old else PoolPolicy(), from_data(new.policy, PoolPolicy)
        )
    else:
        words = site_changes(from_data(old.policy, SitePolicy) if old else None, from_data(new.policy, SitePolicy))
    return words, _diff(old, old.files if old else {}, new.files, str(new))


def _draft_diff(published: Revision | None, rendered: dict[str, str]) -> str:
    """Blocks are left out, since a publish keeps them as they are."""
    files = {name: text for name, text in published.files.items() if name in rendered} if published else {}
    return _diff(published, without_overlay(files, published.number) if published else {}, rendered, "draft")


def _diff(old: Revision | None, before: dict[str, str], after: dict[str, str], title: str) -> str:
    return "".join(
        f"{line}\n"
        for name in _FILES_COMPARED
        if name in after
        for line in difflib.unified_diff(
            without_digests(before.get(name, "")).splitlines(),
            without_digests(after[name]).splitlines(),
            f"{name}, {old or 'nothing'}",
            f"{name}, {title}",
            lineterm="",
        )
    )
