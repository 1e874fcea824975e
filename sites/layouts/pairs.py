"""Expressions over a paired slot's own ad. They read how the slot was started, never the newest file's numbers."""

from collections.abc import Sequence

from sites.layouts.plan import HIGH_TYPE, LOW_TYPE, PAIR_ROLE, PAIRS, PARTNER
from sites.policy.site import LayoutPolicy

PAIR_STAMPS = {
    PAIR_ROLE: (
        f'ifThenElse(MY.SlotTypeID =?= {LOW_TYPE}, "low", ifThenElse(MY.SlotTypeID =?= {HIGH_TYPE}, "high", "none"))'
    ),
    PARTNER: f'ifThenElse(MY.{PAIR_ROLE} =?= "none", undefined, 2 * MY.Total{PAIRS} + 1 - MY.SlotID)',
}
IS_LOW = f'MY.{PAIR_ROLE} =?= "low"'
IS_HIGH = f'MY.{PAIR_ROLE} =?= "high"'
YIELDS = f'{IS_LOW} && member(eval(strcat("slot", MY.{PARTNER}, "_State")), {{"Claimed", "Preempting"}}) =?= true'
# A START that is true at the match and false once claimed crashes the startd.
JUST_CLAIMED = 'MY.State =?= "Claimed" && (time() - MY.EnteredCurrentState < 10) =?= true'


def paired_layout(layouts: Sequence[LayoutPolicy]) -> LayoutPolicy | None:
    """The last layout with pairs, whose users hold on any node that still runs pairs."""
    return next((layout for layout in reversed(layouts) if layout.kind == "suspendable"), None)
