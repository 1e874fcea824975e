"""The Celery app, its queues and its timetable."""

import os
from typing import Any

from celery import Celery
from celery.beat import Scheduler
from celery.signals import beat_init, setup_logging
from django.conf import settings

SWEEP_SECONDS = 10

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "poolpolicy.settings")

app = Celery("poolpolicy", include=["poolpolicy.tasks"])
app.config_from_object("django.conf:settings", namespace="CELERY")
# The current app is per thread; the default is what a web server's other threads get.
app.set_default()

# Polls have a queue and a worker of their own, so that a hung daemon never holds up a delivery.
app.conf.task_default_queue = "work"
app.conf.task_routes = {"poll": {"queue": "poll"}, "read_queue": {"queue": "poll"}}
# By default a worker gives up on the queue after about 50 minutes, and exits.
app.conf.broker_connection_max_retries = None

# Periodic messages expire, so that a worker which was busy or down does not face a backlog.
app.conf.beat_schedule = {
    "poll": {"task": "poll", "schedule": settings.POLL_SECONDS, "options": {"expires": settings.POLL_SECONDS}},
    "sweep": {"task": "sweep", "schedule": SWEEP_SECONDS, "options": {"expires": SWEEP_SECONDS}},
}
app.conf.beat_scheduler = "poolpolicy.celery:Timetable"


class Timetable(Scheduler):
    """Celery's own scheduler waits for a clock that has stepped back to catch up."""

    def tick(self, *args: Any, **kwargs: Any) -> float:
        now = self.app.now()
        if any(entry.last_run_at > now for entry in self.schedule.values()):
            for entry in self.schedule.values():
                entry.last_run_at = now - entry.schedule.run_every
            self.populate_heap()
        return super().tick(*args, **kwargs)


@beat_init.connect
def poll_at_start(**_: Any) -> None:
    app.send_task("poll", expires=60)


@setup_logging.connect
def keep_django_logging(**_: Any) -> None:
    """Celery leaves logging alone when this signal has a receiver."""
