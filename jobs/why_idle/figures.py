"""Figures as messages give them. A size can be pasted into a submit file."""

import math
import re
from datetime import UTC, datetime
from functools import lru_cache

from poolpolicy.core.condor.ads.withholding import without_secrets
from poolpolicy.core.condor.classads.literals import STRING
from poolpolicy.core.units import count, duration, size

_MAX_QUOTED = 200
_SPELLED = re.compile(rf"({STRING})| is(nt)? ")
_KB_IN = {"memory": 1024, "disk": 1}
# A node measures its disk anew from time to time, and finds a little more or less.
_SURE_SHARE_OF_DISK = 0.99


def amount_of(resource: str, value: float, *, is_asked: bool = False) -> str:
    """A request is rounded up and a supply down, so that one which does not fit never looks as if it did."""
    if resource not in _KB_IN:
        return (
            count(value, {"gpus": "GPU", "cpus": "core"}[resource]) if resource in ("gpus", "cpus") else f"{value:,g}"
        )
    megabytes = min(max(value, 0), 2**62) * _KB_IN[resource] / 1024
    return size(megabytes if megabytes < 1 else (math.ceil if is_asked else math.floor)(megabytes)).replace(",", "")


def safe_request(resource: str, most: float) -> str:
    """Returns the value of a request for no more than `most`."""
    if resource == "disk" and most % 1024:
        most *= _SURE_SHARE_OF_DISK
        most -= most % 1024**2 if most >= 50 * 1024**2 else 0
    return amount_of(resource, math.floor(most)) if resource in _KB_IN else str(math.floor(most))


def moment(epoch: float, now: int) -> str:
    epoch = min(epoch, 2**37) if epoch > 0 else 0
    when = f"{datetime.fromtimestamp(epoch, UTC):%Y-%m-%d %H:%M} UTC"
    return f"{when}, in {duration(epoch - now)}" if epoch >= now else f"{when}, {duration(now - epoch)} ago"


def shortened(text: str, most: int = _MAX_QUOTED) -> str:
    text = without_secrets(text[: 20 * most])
    return text if len(text) <= most else text[: most - 1] + "…"


@lru_cache(maxsize=4096)
def quoted(expression: str) -> str:
    """Returns an expression as HTCondor's tools print it, which the bindings spell in another way."""
    return shortened(_SPELLED.sub(lambda found: found[1] or (" =!= " if found[2] else " =?= "), expression))
