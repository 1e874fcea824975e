"""The policy that the demo starts with."""

import json
from datetime import timedelta
from pathlib import Path
from typing import Any

from django.db import transaction
from django.utils import timezone

from jobs.models import View
from jobs.services.results import analyse_snapshot
from jobs.services.samples import figures_of
from jobs.usage.sampling import Sampled
from poolpolicy.core.accounts.access import system_actor
from poolpolicy.core.pool import polling, snapshots
from poolpolicy.core.publishing import drafts
from poolpolicy.core.publishing.drafts import D
from poolpolicy.core.publishing.models import Target
from poolpolicy.demo.history import invent_history, invent_usage
from poolpolicy.demo.pool import read_sample_pool
from poolpolicy.demo.slots import ANALYSTS, AWAY_SITES, DOMAIN, PRODUCTION, SITES
from poolpolicy.tasks import poll
from sites.models import Group, Pool, Qos, Site, Tier
from sites.services.blocks import add_block
from sites.services.delivery.targets import channel_for
from sites.services.importing import import_factory
from sites.services.polls.current_slots import current_slots
from sites.services.publishing.publish_drafts import publish_pool, publish_site
from sites.services.publishing.publish_shared import publish_shared
from sites.services.windows import save_window

ACTOR = system_actor("demo")


def seed() -> None:
    if Site.objects.exists():
        return poll()
    with transaction.atomic():
        _add_policy()
    # Some hours ago the pool still had the site that is now away.
    earlier = timezone.now() - timedelta(hours=5)
    if snapshot := polling.store(read_sample_pool(earlier, SITES + AWAY_SITES), earlier):
        invent_history(figures_of(analyse_snapshot(snapshot.token)))
        invent_usage(Sampled(current_slots(), snapshots.latest().jobs, snapshots.latest().now).in_an_hour())
    _add_dates()
    add_block(actor=ACTOR, machine=f"wn003.campus.{DOMAIN}", minutes=3 * 24 * 60, reason="A disk is being replaced")
    add_block(actor=ACTOR, user="analysis07", minutes=6 * 60, reason="These jobs overload the storage")
    analysis = _add(Group.objects.get(name="analysis"), members=[*ANALYSTS, "vo:sample"])
    publish_shared(actor=ACTOR, shared=analysis, reason="Grid jobs of the sample VO count as analysis")
    drafts.save(actor=ACTOR, draft=Site.objects.get(name="Harbour GPU"), values={"denied_users": ["analysis03"]})
    poll()


def _add_policy() -> None:
    _add(Pool.load(), home_domains=[DOMAIN])
    _add(Group(), name="production", members=list(PRODUCTION))
    publish_shared(actor=ACTOR, shared=_add(Group(), name="analysis", members=list(ANALYSTS)), reason="First members")
    production = _add(Tier(), name="production only", mode="restricted", users=["group:production"])
    _add(View(), name="Production", job_constraint="IsProduction")
    _add(View(), name="Analysis on pilots", job_constraint="IsProduction =!= true", slot_constraint="GLIDEIN_ToDie > 0")
    for qos in json.loads(Path(__file__).with_name("qos-classes.json").read_text()):
        _add(Qos(), **qos)
    publish_pool(actor=ACTOR, reason="QoS classes, in report mode")
    sites: dict[str, dict[str, Any]] = {
        "Campus": {
            "hosts": [f"*.campus.{DOMAIN}"],
            "classes": [{"name": "short", "hosts": ["wn03[6-9].*"], "overrides": {"job_max_minutes": 240}}],
        },
        "Summit Ridge": {"hosts": [f"*.summit-ridge.{DOMAIN}"], "tier": production},
        "Harbour GPU": {"hosts": [f"*.harbour-gpu.{DOMAIN}"], "gpu_jobs_only": True},
        "Observatory": {"hosts": [f"*.observatory.{DOMAIN}"], "layout": "suspendable"},
        "Lakeside": {"labels": ["grid"], "contact": f"ops@lakeside.{DOMAIN}"},
        "Northfield": {"denied_users": ["analysis12"], "labels": ["grid"], "job_max_cpus": 16},
    }
    for name, values in sites.items():
        publish_site(actor=ACTOR, site=_add(Site(), name=name, **values), reason="First policy of the sample pool")
    import_factory(actor=ACTOR, files=[("sample", Path(__file__).with_name("factory.xml").read_bytes())])
    publish_site(actor=ACTOR, site=Site.objects.get(name="Quarry"), reason="Imported from the factory")
    campus = channel_for(Site.objects.get(name="Campus"), "condor", "file")
    _add(Target(), channel=campus, kind="git", url=f"git@git.{DOMAIN}:ops/puppet.git", path="files/condor")


def _add_dates() -> None:
    sites, midnight = (
        {site.name: site for site in Site.objects.all()},
        timezone.now().replace(hour=0, minute=0, second=0),
    )
    starts, tier = midnight + timedelta(days=5), Tier.objects.get(name="production only")
    dates: dict[str, Any] = {"starts": starts, "ends": starts + timedelta(days=14), "reason": "Simulation campaign"}
    save_window(actor=ACTOR, site=sites["Northfield"], tier=tier, core_hours=100_000.0, **dates)
    add_block(
        actor=ACTOR,
        site=sites["Lakeside"],
        starts=midnight + timedelta(days=12),
        minutes=8 * 60,
        reason="Work on the power supply",
    )


def _add(draft: D, **values: Any) -> D:
    return drafts.save(actor=ACTOR, draft=draft, values=values)
