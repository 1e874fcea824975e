"""Loads the Celery app and its tasks in every Django process, so that any of them can send a task by name."""

from importlib import import_module

from django.apps import AppConfig


class PoolPolicyConfig(AppConfig):
    name = "poolpolicy"

    def ready(self) -> None:
        import_module("poolpolicy.celery")
        import_module("poolpolicy.tasks")
