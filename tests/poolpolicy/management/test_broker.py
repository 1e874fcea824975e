"""The embedded task queue."""

from concurrent.futures import ThreadPoolExecutor
from queue import Empty

from django.conf import settings
from kombu import Connection

WRITERS, READERS, EACH = 3, 3, 300


def test_racing_readers_get_every_message_exactly_once(tmp_path):
    def connect():
        options = {"data_folder_in": str(tmp_path), "polling_interval": 0.001}
        return Connection(transport=settings.CELERY_BROKER_TRANSPORT, transport_options=options)

    def write(writer):
        with connect() as connection:
            queue = connection.SimpleQueue("work")
            for number in range(EACH):
                queue.put(writer * EACH + number)

    def read(writers):
        received = []
        with connect() as connection:
            queue = connection.SimpleQueue("work", no_ack=True)
            while True:
                all_written = all(writer.done() for writer in writers)
                try:
                    received.append(queue.get_nowait().payload)
                except Empty:
                    if all_written:
                        return received

    with ThreadPoolExecutor(WRITERS + READERS) as threads:
        writers = [threads.submit(write, writer) for writer in range(WRITERS)]
        received = [number for batch in threads.map(read, [writers] * READERS) for number in batch]

    assert sorted(received) == list(range(WRITERS * EACH))
