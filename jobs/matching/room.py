"""How many requests a slot holds, rounded up as a startd does by default."""

import numpy as np

from poolpolicy.core.condor.ads.table import Mask, Numbers

_QUANTA = {"memory": 128, "disk": 1024}


def rounded(requests: Numbers, resources: tuple[str, ...]) -> Numbers:
    """Returns the requests as a startd rounds them by default."""
    quanta = np.array([_QUANTA.get(name, 1) for name in resources])
    return np.ceil(requests / quanta) * quanta


def room_for(request: Numbers, amounts: Numbers, divisible: Mask, resources: tuple[str, ...]) -> int:
    """Returns how many such requests some slots hold. `amounts` is by resource and slot."""
    asked = request > 0
    before_the_last = (amounts[asked] - request[asked, None]) // rounded(request, resources)[asked, None]
    holds = (before_the_last.min(axis=0) + 1).clip(0)
    return int(np.where(divisible, holds, holds.clip(max=1)).sum())
