"""The policy that the demo starts with."""

import json
from pathlib import Path
from typing import Any

from django.db import transaction

from jobs.models import View
from poolpolicy.accounts.access import system_actor
from poolpolicy.demo.slots import ANALYSTS, DOMAIN, PRODUCTION
from poolpolicy.publishing import drafts
from poolpolicy.publishing.drafts import D
from poolpolicy.tasks import poll
from sites.models import Group, Qos, Site, Tier
from sites.publish import publish_pool, publish_site

ACTOR = system_actor("demo")


def seed() -> None:
    with transaction.atomic():
        if not Site.objects.exists():
            _add_policy()
    poll()


def _add_policy() -> None:
    _add(Group(), name="production", members=list(PRODUCTION))
    _add(Group(), name="analysis", members=list(ANALYSTS))
    production = _add(Tier(), name="production only", mode="restricted", users=["group:production"])
    _add(View(), name="Production", job_constraint="IsProduction")
    _add(View(), name="Analysis on pilots", job_constraint="IsProduction =!= true", slot_constraint="GLIDEIN_ToDie > 0")
    for qos in json.loads(Path(__file__).with_name("qos-classes.json").read_text()):
        _add(Qos(), **qos)
    publish_pool(actor=ACTOR, reason="QoS classes, in report mode")
    sites: dict[str, dict[str, Any]] = {
        "Campus": {"hosts": [f"*.campus.{DOMAIN}"]},
        "Summit Ridge": {"hosts": [f"*.summit-ridge.{DOMAIN}"], "tier": production},
        "Harbour GPU": {"hosts": [f"*.harbour-gpu.{DOMAIN}"], "gpu_jobs_only": True},
        "Observatory": {"hosts": [f"*.observatory.{DOMAIN}"], "layout": "suspendable"},
        "Lakeside": {},
        "Northfield": {"denied_users": ["analysis12"]},
    }
    for name, values in sites.items():
        publish_site(actor=ACTOR, site=_add(Site(), name=name, **values), reason="First policy of the sample pool")


def _add(draft: D, **values: Any) -> D:
    return drafts.save(actor=ACTOR, draft=draft, values=values)
