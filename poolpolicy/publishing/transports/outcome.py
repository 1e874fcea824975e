"""How a transport fails, and the check that every one makes before it writes."""

from poolpolicy.publishing.header import read_header
from poolpolicy.publishing.models import Revision


class DeliveryError(Exception):
    """`reached` is the hosts that got the file all the same."""

    def __init__(self, message: str, *, reached: frozenset[str] = frozenset()) -> None:
        super().__init__(message)
        self.reached = reached


def refuse_older(revision: Revision, present: str, place: str) -> None:
    """`present` is the text that the delivery would replace."""
    channel, number = read_header(present) or ("", 0)
    if channel == revision.channel_id and number > revision.number:
        raise DeliveryError(
            f"{place} holds revision {number}, which is newer than {revision.number}, so it was left alone. "
            "If the database was restored from a backup, remove that file."
        )
