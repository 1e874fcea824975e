"""The rows behind leases, heartbeats and progress."""

from django.db import models


class Lease(models.Model):
    name = models.CharField(max_length=64, primary_key=True)
    holder = models.CharField(max_length=32, blank=True)
    until = models.DateTimeField(null=True)


class Heartbeat(models.Model):
    """When some process of a service last reported, by the database's clock."""

    service = models.CharField(max_length=16, primary_key=True)
    at = models.DateTimeField()


class Step(models.Model):
    """How far some long work has got."""

    work = models.CharField(max_length=64, primary_key=True)
    text = models.TextField()
    at = models.DateTimeField(auto_now=True)
