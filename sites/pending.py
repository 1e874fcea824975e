"""What publishing a draft would change, and how two revisions differ."""

from dataclasses import dataclass

from poolpolicy.publishing import revisions
from poolpolicy.publishing.header import POOL
from poolpolicy.publishing.models import Revision
from sites.affected import Affected, digest_of_all
from sites.arrivals import former_sites
from sites.changes import file_diff, needs_restart, pool_changes, site_changes
from sites.models import Pool, Site
from sites.models.group import all_groups
from sites.policy import PoolPolicy, SitePolicy
from sites.published import all_published, published_pool_policy
from sites.revise import pool_files, site_files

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
    published = revisions.latest(policy.key)
    old = SitePolicy.from_data(published.policy) if published else None
    # Under the published number, so that the diff shows policy and not stamps.
    diff = _diff(published, site_files(policy, published.number if published else 1, former_sites(policy)), "draft")
    restart = needs_restart(old, policy, gains_nodes=bool(old and set(policy.hosts) - set(old.hosts)))
    return Pending(revisions.policy_digest(policy), published, old != policy, site_changes(old, policy), diff, restart)


def pending_together(affected: Affected) -> Pending:
    each = [(site, pending_site(policy)) for site, policy in affected]
    return Pending(
        digest=digest_of_all(affected),
        published=None,
        changed=bool(each),
        words=[f"{site}: {words}" for site, pending in each for words in pending.words],
        diff="".join(pending.diff for _, pending in each),
        needs_restart=any(pending.needs_restart for _, pending in each),
    )


def pending_pool(policy: PoolPolicy) -> Pending:
    published, old = revisions.latest(POOL), published_pool_policy()
    diff = _diff(published, pool_files(policy, published.number if published else 1), "draft")
    return Pending(revisions.policy_digest(policy), published, old != policy, pool_changes(old, policy), diff)


def pending_drafts() -> list[tuple[Site | Pool, list[str]]]:
    """Each draft that differs from what is published, with the difference in words."""
    sites, groups = list(Site.objects.select_related("tier")), all_groups()
    published = {key: revision.policy for key, revision in all_published(site.key for site in sites).items()}
    found: list[tuple[Site | Pool, list[str]]] = []
    for site in sites:
        old, new = published.get(site.key), site.policy(groups)
        if old != new and not (old and old.released):
            found.append((site, site_changes(old, new)))
    pool = Pool.load()
    if words := pool_changes(published_pool_policy(), pool.policy()):
        found.append((pool, words))
    return found


def compare(old: Revision | None, new: Revision) -> tuple[list[str], str]:
    """Two revisions of one channel, in words and as a diff."""
    if new.channel_id == POOL:
        words = pool_changes(
            PoolPolicy.from_data(old.policy) if old else PoolPolicy(), PoolPolicy.from_data(new.policy)
        )
    else:
        words = site_changes(SitePolicy.from_data(old.policy) if old else None, SitePolicy.from_data(new.policy))
    return words, _diff(old, new.files, str(new))


def _diff(old: Revision | None, files: dict[str, str], title: str) -> str:
    before = old.files if old else {}
    return "".join(
        file_diff(before.get(name, ""), files[name], f"{name}, {old or 'nothing'}", f"{name}, {title}")
        for name in _FILES_COMPARED
        if name in files
    )
