"""The `serve` command: one service in the foreground, for systemd or a container to supervise."""

import socket
from importlib import import_module

from django.conf import settings
from django.db import connection, connections

from poolpolicy.management.errors import CommandFailed
from poolpolicy.management.startup import check_redis, require_migrated, set_up_django


def serve(*, service: str, host: str, port: int, processes: int) -> None:
    set_up_django(demo=False)
    # With one of them missing, each host would quietly keep a database or a queue to itself.
    if connection.vendor != "postgresql" or not settings.CELERY_BROKER_URL.startswith("redis"):
        raise CommandFailed("Separate services need both DATABASE_URL and REDIS_URL. Set them, or use `up`.")
    require_migrated()
    # Pages need no queue, and are where people learn that it is down.
    if service != "web":
        check_redis()

    # These load models, which needs Django set up.
    from poolpolicy.management import services

    import_module(settings.ROOT_URLCONF)
    connections.close_all()
    if service == "web":
        services.WebServer(_listen(host, port), processes=processes, grace_seconds=25).run()
    else:
        {"poll": services.poll_worker, "tasks": services.task_worker, "beat": services.timer}[service]()


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise CommandFailed(f"Cannot listen on {host}, port {port}: {error.strerror}. See --host and --port.") from None
