"""What nodes that move into a site bring with them: another site's slots and waiting claims."""

from collections.abc import Mapping, Sequence

import numpy as np
from django.conf import settings

from sites.models.former_names import former_names
from sites.models.published_policies import earlier_policies, published_of
from sites.nodes.membership import KnownSite, lays_claim
from sites.nodes.slots import Slots
from sites.policy import stamps
from sites.policy.site import SitePolicy


def former_sites(policy: SitePolicy, slots: Slots) -> list[str]:
    """The keys of the sites whose stamp is, or at some publish was, on a node that this site lays claim to."""
    published = published_of(policy.key)
    keys = slots.ads.strings(stamps.SITE_KEY)
    rows = np.flatnonzero((keys != "") & (keys != policy.key) & ~slots.pilot & ~slots.dynamic)
    site = KnownSite(0, policy.key, policy.name, policy.hosts, former_names=former_names().get(policy.key, ()))
    arriving = keys[rows[lays_claim(site, slots.ads.take(rows), settings.SITE_ATTRIBUTES)] if len(rows) else rows]
    return sorted({*arriving.tolist(), *(published.former_sites if published else ())})


def policies_in_use(
    key: str, former: Sequence[str], until: int | None = None, planned: Mapping[str, list[SitePolicy]] = {}
) -> list[SitePolicy]:
    """Returns those that the site's nodes may still run, the site's own last. `planned` ones are not stored yet."""
    return [policy for each in (*former, key) for policy in earlier_policies(each, until) + planned.get(each, [])]
