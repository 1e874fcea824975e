"""What was last seen of a site's hardware."""

from django.db import models

from sites.models.site import Site


class Inventory(models.Model):
    site = models.OneToOneField(Site, models.CASCADE, primary_key=True)
    # By node. Kept since a node stops advertising the GPUs that a layout hides.
    gpus = models.JSONField(default=dict)
