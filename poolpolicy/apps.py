"""Loads the Celery app and its tasks in every Django process, so that any of them can send a task by name."""

from importlib import import_module

from django.apps import AppConfig, apps
from django.db.backends.signals import connection_created
from django.db.models.signals import pre_migrate

from poolpolicy.core.web.database import lift_limits, limit_waits


class PoolPolicyConfig(AppConfig):
    name = "poolpolicy"

    def ready(self) -> None:
        import_module("poolpolicy.celery")
        import_module("poolpolicy.tasks")
        connection_created.connect(limit_waits)
        pre_migrate.connect(lift_limits, sender=apps.get_app_config("web"))
