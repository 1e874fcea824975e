"""Handing work to the workers."""

import logging
from typing import Any

from celery import current_app
from django.db import transaction
from kombu.exceptions import OperationalError
from redis import RedisError

# Someone is waiting for an answer, so a queue that is down or hung gets one short try.
IMPATIENT = {"max_retries": 0, "socket_connect_timeout": 1, "socket_timeout": 1}

logger = logging.getLogger(__name__)


def start_on_commit(task: str, *arguments: Any) -> None:
    def send() -> None:
        try:
            with current_app.connection_for_write(transport_options=IMPATIENT) as queue:
                current_app.signature(task, args=arguments).apply_async(connection=queue, retry=False)
        except (OperationalError, RedisError, OSError) as error:
            # The work is recorded in the database, and the periodic sweep finds it there.
            logger.warning("The queue did not take the task %s: %s", task, error)

    transaction.on_commit(send)


def queue_answers() -> bool:
    try:
        with current_app.connection_for_write(transport_options=IMPATIENT) as queue:
            # This takes a round trip to Redis, or a listing of the embedded queue's folder.
            queue.default_channel.queue_declare(current_app.conf.task_default_queue)
    except (OperationalError, RedisError, OSError):
        return False
    return True
