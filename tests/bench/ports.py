"""Hand out loopback ports that no parallel test run can take as well."""

import random
import socket

# Below the kernel's default ephemeral range, so that no outgoing connection takes a port before its server starts.
PORTS = range(20000, 30000)

_reservations = []


def reserve_port():
    """A free port, reserved among test processes until this one exits."""
    for port in random.SystemRandom().sample(PORTS, 200):
        reservation = socket.socket(socket.AF_UNIX)
        try:
            reservation.bind(f"\0poolpolicy-test-port-{port}")
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            reservation.close()
        else:
            _reservations.append(reservation)
            return port
    raise RuntimeError(f"No free port found in {PORTS}.")
