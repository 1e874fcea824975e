"""The pilots that sites have had lately."""

from django.db import models


class PilotMemory(models.Model):
    """One row, holding a table with an ad for each shape of pilot."""

    ads = models.BinaryField()
