"""Today's pool as it would be at another time, under what is or was published for that time."""

from datetime import datetime

from django.db.models.fields.json import KT
from django.utils import timezone

from jobs.matching.renewal import moved_in_time
from jobs.matching.supply import Supply
from jobs.services.results import Results
from jobs.why_idle.negotiation import Negotiation
from poolpolicy.core.condor.classads.literals import quote
from poolpolicy.core.publishing.models import Revision
from sites.models import Block
from sites.models.published_policies import as_published
from sites.nodes.preflight.constraints import negotiator_rules, with_rules
from sites.nodes.preflight.rounding import with_own_rounding
from sites.nodes.projection import under_blocks, under_policy
from sites.nodes.slots import Slots
from sites.policy import stamps
from sites.policy.site import SitePolicy
from sites.policy.who import Who
from sites.rules.block import blocks_in
from sites.services.polls.current_slots import directory
from sites.services.polls.readings import all_readings
from sites.services.polls.shown_blocks import on_machine, with_blocks


def pool_at(results: Results, at: datetime) -> tuple[Supply, Negotiation]:
    slots, now = results.slots(directory()), int(at.timestamp()) + results.pool.clock_gap
    ads, bans = moved_in_time(slots.ads, now - results.pool.now), dict[str, str]()
    for site in slots.directory.sites:
        if site.published_name and len(rows := slots.of_site(site.name)):
            stored = Revision.objects.filter(channel=site.key, time__lte=at).defer("files")
            revision = stored.annotate(text=KT("files__condor")).first()
            policy = as_published(revision).policy if revision else SitePolicy(site.key, site.name)
            ads = under_policy(ads, rows, policy, revision.number if revision else 0)
            # A block that is over, or was lifted, is known only from the files of its time.
            for block in blocks_in(revision.text) if revision and at < timezone.now() else ():
                if block.user and now < block.until:
                    bans[block.user] = f"{block.user} was banned then"
                elif block.starts <= now < block.until:
                    covered = rows[on_machine(slots, block.machine)[rows]] if block.machine else rows
                    ads = ads.with_values(
                        covered, {stamps.BLOCKED: quote(f"{block.machine or site.name} was blocked then")}
                    )
    for ban in Block.active().exclude(user="").filter(max_cores=None, created__lte=at, expires__gt=at):
        bans[ban.user] = f"{ban.user} is {ban.sentence}"
    then = with_own_rounding(Slots(under_blocks(ads), slots.directory, site=slots.site), all_readings())
    configs = results.negotiation.configs
    negotiation = Negotiation(results.pool, configs, bans=[(Who.of(user), sentence) for user, sentence in bans.items()])
    return Supply(with_rules(with_blocks(then, results.pool, at), negotiator_rules(configs)), now), negotiation
