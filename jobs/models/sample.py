"""The pool's figures at one moment, for charts."""

from django.db import models


class Sample(models.Model):
    time = models.DateTimeField(db_index=True)
    figures = models.JSONField()
    # The first of its hour, which is kept longer.
    hourly = models.BooleanField()

    class Meta:
        ordering = ["time"]
