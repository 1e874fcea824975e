"""Today's pool as it would be at another time, under what is or was published for that time."""

from datetime import datetime

from jobs.matching.renewal import moved_in_time
from jobs.matching.supply import Supply
from jobs.services.results import Results
from jobs.why_idle.negotiation import Negotiation
from poolpolicy.core.publishing.models import Revision
from sites.models import Block
from sites.models.published_policies import as_published
from sites.nodes.preflight.constraints import negotiator_rules, with_rules
from sites.nodes.preflight.rounding import with_own_rounding
from sites.nodes.projection import under_policy
from sites.nodes.slots import Slots
from sites.policy.who import Who
from sites.services.polls.current_slots import directory
from sites.services.polls.readings import all_readings
from sites.services.polls.shown_blocks import with_blocks


def pool_at(results: Results, at: datetime) -> tuple[Supply, Negotiation]:
    slots, now = results.slots(directory()), int(at.timestamp()) + results.pool.clock_gap
    ads = moved_in_time(slots.ads, now - results.pool.now)
    for site in slots.directory.sites:
        revision = Revision.objects.filter(channel=site.key, time__lte=at).defer("files").first()
        if revision and len(rows := slots.of_site(site.name)):
            ads = under_policy(ads, rows, as_published(revision).policy, revision.number)
    then = with_own_rounding(Slots(ads, slots.directory, site=slots.site), all_readings())
    configs = results.negotiation.configs
    bans = Block.active().exclude(user="").filter(max_cores=None, created__lte=at, expires__gt=at)
    negotiation = Negotiation(results.pool, configs, bans=[(Who.of(b.user), f"{b.user} is {b.sentence}") for b in bans])
    return Supply(with_rules(with_blocks(then, results.pool, at), negotiator_rules(configs)), now), negotiation
