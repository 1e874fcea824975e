"""The steps from a new server to a change that the pool confirms, each ticked off from evidence."""

from dataclasses import dataclass
from datetime import timedelta

from django.urls import reverse
from django.utils import timezone

from poolpolicy.core.pool import snapshots
from poolpolicy.core.publishing.header import POOL
from poolpolicy.core.publishing.models import PullToken, Revision, Target
from sites.models import ConfigReading, Site
from sites.policy import stamps

# A pool whose pilots are all away confirms nothing, and must not look new for good.
_NEW_FOR = timedelta(days=7)


@dataclass(frozen=True)
class FirstStep:
    title: str
    advice: str
    url: str
    is_done: bool


def first_steps() -> list[FirstStep]:
    """Returns none once a node shows our policy."""
    pool, published = snapshots.latest(), Revision.objects.exclude(channel=POOL)
    if published.exists() and (
        stamps.SITE_KEY in pool.slots or published.filter(time__lt=timezone.now() - _NEW_FOR).exists()
    ):
        return []
    site = Site.objects.first()
    policy, rollout = (reverse(page, args=[site.pk]) if site else "" for page in ("site", "site-rollout"))
    steps = [
        ("Connect to the pool", "Start the server with `--collector HOST`.", "", bool(pool.taken_at)),
        (
            "Check the nodes' own config",
            "The command `doctor --collector HOST` says what in it conflicts with which feature.",
            "",
            bool(site) or ConfigReading.objects.exists(),
        ),
        ("Adopt or import a site", "That changes no machine.", reverse("sites"), bool(site)),
        (
            "Add a target",
            "It is the folder, hosts or git repository that the site's nodes get their config from.",
            rollout,
            Target.objects.exists() or PullToken.objects.exists(),
        ),
        ("Publish", "Edit the site's policy, read the preview, and give a reason.", policy, published.exists()),
        ("See the nodes confirm it", "The site's Rollout tab shows each one take it.", rollout, False),
    ]
    return [FirstStep(*step) for step in steps]
