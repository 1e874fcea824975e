"""A resource's own slots take only jobs that request it."""

from collections.abc import Iterable, Sequence

from sites.layouts.plan import RESOURCE_TYPES, wanted_resources
from sites.policy import job_attributes
from sites.policy.site import LayoutPolicy, SitePolicy
from sites.rules.rule import Rule, RuleKind


class ResourceSlots(RuleKind):
    remedies = {"Resource": "request such a resource to run at"}
    guards_layout = True

    def rules(self, policy: SitePolicy, layouts: Sequence[LayoutPolicy]) -> Iterable[Rule]:
        names = {spec.name.lower(): spec.name for each in layouts for spec in wanted_resources(each) if spec.own_slots}
        # A dynamic slot may carry its parent's type with a minus sign.
        type_id = "max({MY.SlotTypeID, -MY.SlotTypeID})"
        is_other_slot = f"({type_id} >= {RESOURCE_TYPES[0]} && {type_id} <= {RESOURCE_TYPES[-1]}) =!= true"
        if requests := [
            f"((MY.TotalSlot{name} > 0) =?= true && {job_attributes.is_positive(f'Request{name}')})"
            for _, name in sorted(names.items())
        ]:
            refusal = "resource slots take only jobs that request their resource"
            yield Rule("Resource", " || ".join([is_other_slot, *requests]), refusal)

    def changes(self, old: SitePolicy, new: SitePolicy) -> Iterable[str]:
        if (before := old.layout.resource_slots) != (after := new.layout.resource_slots):
            yield f"Resource slots change from {before or 'none'} to {after or 'none'}."
