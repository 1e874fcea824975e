"""Handing work to the workers."""

import logging
from typing import Any

from celery import current_app
from django.db import transaction
from kombu.exceptions import OperationalError

logger = logging.getLogger(__name__)


def start_on_commit(task: str, *arguments: Any) -> None:
    def send() -> None:
        try:
            current_app.signature(task, args=arguments).apply_async(retry=False)
        except (OperationalError, OSError) as error:
            # The work is recorded in the database, and the periodic sweep finds it there.
            logger.warning("The queue did not take the task %s: %s", task, error)

    transaction.on_commit(send)
