"""The `serve` command: one service in the foreground, for systemd or a container to supervise."""

import os
import socket
from importlib import import_module

from django.conf import settings
from django.db import connections

from poolpolicy.core.environment import read_environment
from poolpolicy.management.errors import CommandFailed
from poolpolicy.management.startup import announce_service, check_redis, require_migrated, set_up_django, using_database


def serve(*, service: str, host: str, port: int, processes: int) -> None:
    # With one of them missing, each host would quietly keep a database or a queue to itself.
    if read_environment().demo or not (os.environ.get("DATABASE_URL") and os.environ.get("REDIS_URL")):
        raise CommandFailed("Separate services need both DATABASE_URL and REDIS_URL. Set them, or use `up`.")
    set_up_django(demo=False)
    announce_service()
    require_migrated()
    # Pages need no queue, and are where people learn that it is down.
    if service != "web":
        check_redis()

    # These load models, which needs Django set up.
    from poolpolicy.core.web.health import expect_services
    from poolpolicy.management import services

    import_module(settings.ROOT_URLCONF)
    with using_database():
        expect_services(afresh=False)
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
