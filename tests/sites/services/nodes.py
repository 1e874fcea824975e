"""What a site has published, and its slots once they have read it."""

import re

from poolpolicy.core.condor.ads.table import AdTable
from sites.models.published_policies import published_of
from sites.nodes.projection import under_policy
from sites.nodes.slots import Slots


def running(site, ad):
    """The slot once it has read the site's published file."""
    published, table = published_of(site["key"]), AdTable.from_ads([ad])
    return under_policy(table, Slots(table).of_site(site["name"]), published.policy, published.number).ad(0)


def config(api, site):
    return api.get(f"/api/v1/sites/{site['id']}/config/").text


def stamps_in(text):
    """What a daemon advertises of a file's stamps."""
    return dict(re.findall(r"^(PoolPolicy(?:Site|SiteKey|Revision\w*|\w*Digest\w*)) = (.*)$", text, re.MULTILINE))


def negotiator(api):
    """The negotiator's ad once it has read the published file."""
    return AdTable.from_ads([stamps_in(api.get("/api/v1/pool/config/?for=negotiator").text)])
