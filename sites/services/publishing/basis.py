"""What new revisions build on: each channel's revision, and the blocks in force. It is read with no lock held."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property

from django.conf import settings

from poolpolicy.core.pool.status import clock_gap
from poolpolicy.core.publishing.header import PILOTS, POOL
from poolpolicy.core.publishing.models import Revision
from poolpolicy.core.publishing.revisions import latest_of
from sites.models import Block, Site
from sites.models.former_names import former_names
from sites.models.published_policies import as_published
from sites.policy.codec import from_data
from sites.policy.places import may_overlap
from sites.policy.pool import PilotsPolicy, PoolPolicy
from sites.policy.published import Published
from sites.render.pilots.blocks import with_pilot_blocks
from sites.render.pilots.forms import pool_forms
from sites.rules.block import Blocked


class Basis:
    def __init__(self, cleared: Mapping[str, int] = {}) -> None:
        """`cleared` has the revision that goes out on each held channel. With it, held work counts as not done."""
        self._cleared = cleared
        self._added: list[Revision] = []
        self._clock_gap = clock_gap()
        self.blocks = Block.before_held_edits() if cleared else list(Block.active())

    @cached_property
    def sites(self) -> dict[str, Site]:
        return {site.key: site for site in Site.objects.all()}

    @cached_property
    def revisions(self) -> dict[str, Revision]:
        found = latest_of({POOL, *self.sites} - set(self._cleared))
        for key, number in self._cleared.items():
            found |= {each.channel_id: each for each in Revision.objects.filter(channel=key, number=number)}
        return found

    @cached_property
    def published(self) -> dict[str, Published]:
        return {key: as_published(self.revisions[key]) for key in self.sites if key in self.revisions}

    @property
    def pool_policy(self) -> PoolPolicy:
        return from_data(self.revisions[POOL].policy, PoolPolicy) if POOL in self.revisions else PoolPolicy()

    def add(self, revision: Revision) -> None:
        if revision.channel_id in self.sites:
            self.published[revision.channel_id] = as_published(revision)
            self._added.append(revision)
        self.revisions[revision.channel_id] = revision

    def blocked(self, block: Block) -> Blocked:
        """Returns what the block covers. A draft's name and hosts count only while the site has no published ones."""
        until = int(block.expires.timestamp()) + self._clock_gap
        starts = int(block.starts.timestamp()) + self._clock_gap if block.is_upcoming else 0
        drain = bool(starts and block.drain)
        if block.machine or block.site is None:
            return Blocked(until, block.machine, user=block.user, starts=starts, drain=drain)
        others = {
            key: self.published[key].policy if key in self.published else site for key, site in self.sites.items()
        }
        own = others.pop(block.site.key, block.site)
        rivals = [glob for site in others.values() if site.name < own.name for glob in site.hosts]
        return Blocked(
            until,
            site_key=own.key,
            site_name=own.name,
            hosts=tuple(own.hosts),
            site_attributes=tuple(settings.SITE_ATTRIBUTES),
            except_hosts=may_overlap(rivals, own.hosts),
            former_names=former_names(self._added).get(own.key, ()),
            twins=tuple(site.name for site in others.values() if site.name.lower() == own.name.lower()),
            starts=starts,
            drain=drain,
        )

    def blocks_of_pool(self) -> list[Blocked]:
        """A cap is in no file."""
        return [
            self.blocked(block) for block in sorted(self.blocks, key=lambda block: block.expires) if not block.max_cores
        ]

    def blocks_of_site(self, key: str, former_sites: Sequence[str]) -> list[Blocked]:
        """Returns the bans, the site's own blocks, and those of machines that may have come from its former sites."""
        bans = sorted((block for block in self.blocks if block.kind == Block.Kind.BAN), key=lambda block: block.expires)
        return list(map(self.blocked, bans)) + [
            self.blocked(block)
            for home in (key, *former_sites)
            for block in sorted(self.blocks, key=lambda block: block.expires)
            if block.site and block.site.key == home and (block.machine or home == key)
        ]

    def pilots_files(self, number: int) -> tuple[PilotsPolicy, dict[str, str]]:
        """Returns the files for the pilots of every site that is published and not released."""
        live = [each for each in self.published.values() if not each.policy.released]
        # A block gives a site a new number, and changes nothing for its pilots.
        sites = [(each.policy, each.pilots_since) for each in live]
        files = pool_forms(sites, number, settings.SITE_ATTRIBUTES, former_names(self._added))
        return PilotsPolicy({policy.key: since for policy, since in sites}), with_pilot_blocks(
            files, self.blocks_of_pool()
        )

    def stored_pilots(self) -> Revision | None:
        """It is not among `revisions` from the start, since it is large and seldom needed."""
        is_known = PILOTS in self.revisions or PILOTS in self._cleared
        return (self.revisions if is_known else latest_of([PILOTS])).get(PILOTS)
