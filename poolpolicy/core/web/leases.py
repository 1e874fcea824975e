"""Work that one worker at a time may do, on any number of hosts."""

import logging
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.db import Error, connection
from django.db.models import Q
from django.db.models.functions import Now

from poolpolicy.core.web.models import Lease

# A killed worker stops renewing, so this is also how long its work stays blocked.
LEASE_SECONDS = 20

logger = logging.getLogger(__name__)


@contextmanager
def lease(name: str) -> Iterator[bool]:
    """Yields whether this worker got the lease. The database's clock decides, since hosts' clocks differ."""
    holder = uuid.uuid4().hex
    until = Now() + timedelta(seconds=LEASE_SECONDS)
    Lease.objects.get_or_create(name=name)
    # A lease that ends later than any holder could have set is from before the clock stepped back.
    in_force = Q(until__gt=Now(), until__lte=Now() + timedelta(seconds=2 * LEASE_SECONDS))
    if not Lease.objects.filter(name=name).exclude(in_force).update(holder=holder, until=until):
        yield False
        return
    mine = Lease.objects.filter(name=name, holder=holder)
    done = threading.Event()

    def renew() -> None:
        while not done.wait(LEASE_SECONDS / 4):
            try:
                mine.update(until=until)
            except Error as error:
                # The work goes on, so giving up here would let a second worker start it too.
                logger.warning("Could not renew the lease on %s: %s", name, error)
            finally:
                connection.close()

    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield True
    finally:
        done.set()
        renewer.join()
        mine.update(until=None)
