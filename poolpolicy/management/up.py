"""The `up` command: everything that a server needs, in one foreground process."""

import errno
import http.client
import os
import socket
import sys
import time
from contextlib import ExitStack, closing
from importlib import import_module

from django.conf import settings
from django.db import connections

from poolpolicy.management.errors import CommandFailed
from poolpolicy.management.home import exclusive
from poolpolicy.management.startup import (
    announce_service,
    check_home,
    check_redis,
    first_run,
    migrate,
    set_up_django,
    using_database,
)
from poolpolicy.management.supervisor import Supervisor

HOST = "127.0.0.1"
READY_WITHIN_SECONDS = 120


def up(*, port: int, demo: bool) -> None:
    with ExitStack() as held:
        listener = held.enter_context(_listen(port))
        port = listener.getsockname()[1]
        check_home(demo=demo, create=True)
        set_up_django(demo=demo)
        lock = _take_home(held)
        check_redis()
        migrate(create=first_run())
        announce_service()

        # These load models, which needs Django set up.
        from poolpolicy.core.web.health import expect_services
        from poolpolicy.management.services import services

        if settings.DEMO:
            from poolpolicy.demo.policy import seed

            seed()
        import_module(settings.ROOT_URLCONF)
        if os.geteuid() == 0:
            print("Warning: running as root. An ordinary user is safer.", file=sys.stderr)
        _say_how_to_sign_in()
        with using_database():
            expect_services(afresh=True)
        connections.close_all()

        supervisor = held.enter_context(Supervisor(services(listener), private_files=[lock]))
        _wait_until_ready(supervisor, port)
        while not supervisor.stopping:
            supervisor.tend()


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        cause = "is in use by another program" if error.errno == errno.EADDRINUSE else "is not open to this user"
        raise CommandFailed(f"Port {port} {cause}. Choose another with --port.") from error


def _take_home(held: ExitStack) -> int:
    try:
        return held.enter_context(exclusive(settings.HOME / "up.lock", wait=False))
    except BlockingIOError as error:
        raise CommandFailed(
            f"{settings.HOME} is in use by another `up`, or a `restore`. "
            "Stop that one, or set POOLPOLICY_HOME to another folder."
        ) from error


def _say_how_to_sign_in() -> None:
    from poolpolicy.management.credentials import first_sign_in, locked_now

    if credentials := first_sign_in():
        print("Sign in with this password. It is shown only once.", flush=True)
        print("  User name: {}\n  Password:  {}".format(*credentials), flush=True)
    else:
        demo = " --demo" if settings.DEMO else ""
        print(f"If you have lost your password, the command `password USER{demo}` prints a new one.", flush=True)
    if locked_now():
        print("A restore has locked accounts or tokens. The command `confirm` lists and unlocks them.", flush=True)


def _wait_until_ready(supervisor: Supervisor, port: int) -> None:
    deadline = time.monotonic() + READY_WITHIN_SECONDS
    while not supervisor.stopping:
        supervisor.tend()
        if _is_healthy(port):
            pool = "a sample pool" if settings.DEMO else ", ".join(settings.COLLECTORS) or "this machine's pool"
            mode = ", read-only" if settings.READ_ONLY else ""
            print(f"Showing {pool}{mode}. State is in {settings.HOME}. Ctrl-C stops the server.")
            print(f"PoolPolicy is at http://{HOST}:{port}/", flush=True)
            return
        if time.monotonic() > deadline:
            raise CommandFailed(f"The server was not ready after {READY_WITHIN_SECONDS} s. See the errors above.")


def _is_healthy(port: int) -> bool:
    try:
        with closing(http.client.HTTPConnection(HOST, port, timeout=2)) as connection:
            connection.request("GET", "/healthz")
            return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False
