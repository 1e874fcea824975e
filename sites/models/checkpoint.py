"""How much of the audit log a policy file is known to take into account."""

from django.db import models


class Checkpoint(models.Model):
    # What the `exported` key of the file says. Empty for files without one.
    mark = models.CharField(max_length=32, primary_key=True, blank=True)
    # The id of the newest audit entry at the export, or at the first apply.
    since = models.PositiveBigIntegerField()
    # The same for each field that such a file has set since, by object and then by field.
    applied = models.JSONField(default=dict)
    # The first and last id of the entries that each apply made. Kept under the empty mark.
    runs = models.JSONField(default=list)
