"""The slots that fit the filters of the Slots page or route."""

from django.core.exceptions import ValidationError

from poolpolicy.core.condor.ads.table import Rows
from poolpolicy.core.condor.classads.syntax import ExpressionError
from poolpolicy.core.condor.matching.evaluation import select
from poolpolicy.core.condor.matching.side import Side
from poolpolicy.core.pool import snapshots
from sites.nodes.counted import COUNTED
from sites.nodes.slots import Slots


def slot_rows(slots: Slots, *, cores: str = "", slot_constraint: str = "", **filters: str) -> Rows:
    """`cores` keeps the slots whose cores count as "busy" or as "idle"."""
    rows = slots.select(**filters)
    if cores:
        rows = rows[COUNTED[cores](slots)[rows]]
    try:
        return rows[select(Side(slots.ads, snapshots.latest().now), slot_constraint)[rows]] if slot_constraint else rows
    except ExpressionError as error:
        raise ValidationError({"slot_constraint": f"{error}."}) from None
