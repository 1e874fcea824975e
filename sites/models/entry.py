"""The factory entries that an import has found for a site. They are facts about it, and no part of its policy."""

from django.db import models

from poolpolicy.core.web.database import CodePoints
from sites.models.site import Site
from sites.nodes.entries import PilotKind


class FactoryEntry(models.Model):
    site = models.ForeignKey(Site, models.CASCADE, related_name="entries")
    name = models.CharField(max_length=253, unique=True)
    # As the factory calls the site, by which a site that has been renamed here is still found.
    site_name = models.TextField()
    # The fields of a PilotKind.
    pilots = models.JSONField()

    class Meta:
        ordering = [CodePoints("name")]

    def __str__(self) -> str:
        return self.name

    @property
    def kind(self) -> PilotKind:
        return PilotKind(**self.pilots)
