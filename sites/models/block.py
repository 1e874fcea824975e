"""A machine or a site that takes no new job for a while."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from poolpolicy.core.pool.status import clock_gap
from sites.models.former_names import former_names
from sites.models.published_policies import all_published
from sites.models.site import Site
from sites.names import NameCheck
from sites.policy.places import may_overlap
from sites.rules.block import Blocked


class Block(models.Model):
    # With a machine, the site that the machine belonged to when it was blocked, if any.
    site = models.ForeignKey(Site, models.CASCADE, null=True, blank=True, related_name="blocks")
    machine = models.CharField(max_length=253, blank=True, validators=[NameCheck("machine")])
    reason = models.TextField()
    author = models.CharField(max_length=200)
    created = models.DateTimeField(default=timezone.now)
    expires = models.DateTimeField()
    # The first revision of the pool's files that holds it.
    pool_revision = models.PositiveIntegerField(default=0)

    class Meta:
        ordering = ["expires", "id"]

    def __str__(self) -> str:
        return f"of machine {self.machine}" if self.machine else f"of site {self.site}"

    @classmethod
    def active(cls) -> models.QuerySet["Block"]:
        return cls.objects.filter(expires__gt=timezone.now()).select_related("site")

    @property
    def sentence(self) -> str:
        state = "blocked" if self.machine else "paused"
        return f"{state} by {self.author} until {self.expires:%Y-%m-%d %H:%M} UTC ({self.reason[:200]})"

    def blocked(self) -> Blocked:
        until = int(self.expires.timestamp()) + clock_gap()
        if self.machine or self.site is None:
            return Blocked(until, self.machine)
        sites = [*Site.objects.exclude(pk=self.site.pk).only("key", "name", "hosts"), self.site]
        published = all_published(site.key for site in sites)
        # A draft's name and hosts are nobody's to publish yet.
        *others, own = (published[site.key].policy if site.key in published else site for site in sites)
        rivals = may_overlap([glob for site in others if site.name < own.name for glob in site.hosts], own.hosts)
        return Blocked(
            until,
            site_key=own.key,
            site_name=own.name,
            hosts=tuple(own.hosts),
            site_attributes=tuple(settings.SITE_ATTRIBUTES),
            except_hosts=rivals,
            former_names=former_names().get(own.key, ()),
            twins=tuple(site.name for site in others if site.name.lower() == own.name.lower()),
        )


def blocks_of(key: str | None = None) -> list[Blocked]:
    """Those of one site, or all."""
    return [block.blocked() for block in (Block.active() if key is None else Block.active().filter(site__key=key))]
