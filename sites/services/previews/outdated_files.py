"""Published files that would be rendered differently today, as after an upgrade or a change of settings."""

import re
from datetime import datetime
from functools import lru_cache

from poolpolicy.core.publishing import revisions
from poolpolicy.core.publishing.header import PILOTS, POOL
from poolpolicy.core.publishing.models import Revision
from sites.models.published_policies import as_published
from sites.policy.codec import from_data
from sites.policy.pool import PoolPolicy
from sites.render.overlay import without_overlay
from sites.render.pilots.blocks import without_pilot_blocks
from sites.render.revision_files import pool_files, site_files
from sites.services.publishing.basis import Basis
from sites.services.publishing.moved_nodes import policies_in_use

_RULE = re.compile(r"^PoolPolicy\w+Rule = .*$", re.MULTILINE)
_CAUSE = "PoolPolicy or its settings have changed since this was published"


def why_outdated(revision: Revision | None) -> list[str]:
    """A sentence if the newest revision of a site or of the pool is outdated, and otherwise none."""
    return list(_why_outdated(revision.pk, revision.time)) if revision else []


def pilots_cautions() -> list[str]:
    revision = revisions.latest_of([PILOTS]).get(PILOTS)
    if revision is None or not _pilots_differ(revision.pk, revision.time):
        return []
    return [
        f"{_CAUSE.replace('this was', 'the file for all pilots was')}. Publishing any site renders that file anew, so "
        "new pilots of every site get their site's published policy in today's rules."
    ]


# A revision never changes, so each is compared once. Its time is in the key since ids can repeat after a restore.
@lru_cache(maxsize=8192)
def _why_outdated(pk: int, time: datetime) -> tuple[str, ...]:
    revision = Revision.objects.get(pk=pk)
    if revision.channel_id == POOL:
        fresh = pool_files(from_data(revision.policy, PoolPolicy), revision.number)
    else:
        site = as_published(revision)
        if site.policy.released:
            return ()
        until = pk if site.rendered_after is None else site.rendered_after
        fresh = site_files(site.policy, site.pilots_since, policies_in_use(site.policy.key, site.former_sites, until))
    unequal = {name: text for name, text in revision.files.items() if text != fresh.get(name)}
    old, new = without_overlay(unequal, 0), without_overlay({name: fresh.get(name, "") for name in unequal}, 0)
    if not (differing := [name for name in old if old[name] != new[name]]):
        return ()
    new_rules = set(_RULE.findall(new.get("condor", ""))) - set(_RULE.findall(old.get("condor", "")))
    rules = ", ".join(sorted(line.partition(" ")[0] for line in new_rules))
    return (
        f"{_CAUSE}, so these files would now differ: {', '.join(differing)}."
        + (f" Nodes get a new form of {rules}." if rules else ""),
    )


@lru_cache(maxsize=4)
def _pilots_differ(pk: int, time: datetime) -> bool:
    revision = Revision.objects.get(pk=pk)
    fresh = Basis().pilots_files(revision.number)[1]
    return revision.files != fresh and without_pilot_blocks(revision.files) != without_pilot_blocks(fresh)
