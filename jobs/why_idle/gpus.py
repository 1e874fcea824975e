"""A job that asks for a kind of GPU, against the devices that some slots have."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache, lru_cache, partial

import numpy as np

from jobs.matching.shapes import Shapes
from jobs.why_idle.figures import amount_of, quoted, safe_request, shortened
from jobs.why_idle.outcome import Reason
from jobs.why_idle.what_if import references
from jobs.why_idle.words import Words
from poolpolicy.core.condor.classads import syntax
from poolpolicy.core.condor.classads.literals import quote
from poolpolicy.core.condor.matching import bindings, bitsets
from poolpolicy.core.condor.matching.bindings import Truth
from poolpolicy.core.condor.matching.reads import reads_of, reads_of_value
from poolpolicy.core.units import count, listed

# By the job's attribute: its submit command, and the device's property that is given as a value for it.
_COMMANDS = {
    "gpusmincapability": ("gpus_minimum_capability", "Capability"),
    "gpusmaxcapability": ("gpus_maximum_capability", "Capability"),
    "gpusminmemory": ("gpus_minimum_memory", "GlobalMemoryMb"),
    "gpusminruntime": ("gpus_minimum_runtime", ""),
}
# A device's properties, as far as a job's `require_gpus` reads them.
Device = tuple[tuple[str, str], ...]
# How many of each device one slot has.
_Outfit = tuple[tuple[Device, int], ...]


@dataclass(frozen=True)
class _Devices:
    totals: Counter[Device]
    most_on_a_slot: dict[Device, int]


class GpuKinds:
    def __init__(self, shapes: Shapes) -> None:
        self._shapes, self._supply = shapes, shapes.supply
        self._outfits: dict[tuple[str, ...], dict[_Outfit, int]] = {}

    def words(self, shape: int, slots: int) -> Words | None:
        """Returns None unless the kind of GPU is what stands in the way."""
        jobs, request = self._shapes.ads, self._shapes.request("gpus")[shape]
        if not (wanted := jobs.text("RequireGPUs", shape)) or reads_of(wanted).error or not request > 0:
            return None
        own = {written: jobs.text(name, shape) for _, name, written in references(wanted)}
        properties = tuple(name for name, text in own.items() if not text)
        devices = self._on(properties, slots)
        values = tuple((name, text) for name, text in own.items() if text and not reads_of(text).uses)
        failing = {device: _failing(wanted, device, values) for device in devices.totals}
        best = min(
            failing, key=lambda each: len(failing[each]) + (devices.most_on_a_slot[each] < request), default=None
        )
        if best is None or not failing[best]:
            return None
        changes = [_change(test, dict(best)) for test in failing[best]]
        remedies = [remedy for _, remedy in changes]
        if (most := devices.most_on_a_slot[best]) < request:
            remedies.append(f"lower `request_gpus` to {most}")
        kinds = [f"{count(times, 'GPU')} with {_in_words(device)}" for device, times in devices.totals.most_common()]
        figures = "".join(f", where {name} is {shortened(text, 40)}" for name, text in values[:1])
        figures += "".join(f" and {name} is {shortened(text, 40)}" for name, text in values[1:4])
        commands = listed(list(dict.fromkeys(f"`{command}`" for command, _ in changes)), most=5)
        cause = (
            f"By {commands}, it asks for {amount_of('gpus', request)} with `{quoted(wanted)}`{figures}. "
            f"The slots that accept it have {listed(kinds, most=4)}"
        )
        return Words(Reason.GPUS, "Asks for a kind of GPU that no slot has", cause, listed(remedies, most=8))

    def _on(self, properties: tuple[str, ...], slots: int) -> _Devices:
        if properties not in self._outfits:
            self._outfits[properties] = self._outfits_by(properties)
        found = _Devices(Counter(), {})
        having = (
            (outfit, some) for outfit, positions in self._outfits[properties].items() if (some := positions & slots)
        )
        for outfit, positions in sorted(having, key=lambda each: bitsets.first(each[1])):
            for device, times in outfit:
                found.totals[device] += times * positions.bit_count()
                found.most_on_a_slot[device] = max(times, found.most_on_a_slot.get(device, 0))
        return found

    def _outfits_by(self, properties: tuple[str, ...]) -> dict[_Outfit, int]:
        """Returns the positions that have each set of devices."""
        supply, positions = self._supply, defaultdict[_Outfit, list[int]](list)
        device = cache(partial(_device, properties=properties))
        for position in np.flatnonzero(supply.amount("gpus") > 0).tolist():
            ads = (supply.ads.text(item, position) or item for item in supply.gpus_at(position))
            positions[tuple(Counter(map(device, ads)).items())].append(position)
        return {outfit: bitsets.of(np.bincount(some) > 0) for outfit, some in positions.items()}


def _device(text: str, properties: tuple[str, ...]) -> Device:
    ad = bindings.make_ad(text) if text.startswith("[") and not reads_of_value(text).uses else None
    values = ((name, ad.get(name) if ad else None) for name in properties)
    return tuple(
        (name, quote(v) if type(v) is str else str(v).lower())
        for name, v in values
        if type(v) in (str, int, float, bool)
    )


@lru_cache(maxsize=4096)
def _failing(wanted: str, device: Device, values: Device) -> list[str]:
    ad = bindings.make_ad(
        "[" + ";".join(f"'{name}'={text}" for name, text in (*device, *values) if name.isidentifier()) + "]"
    )
    tests = [node.text for node in syntax.conjuncts(syntax.parse(wanted)) if reads_of(node.text).hazard <= 1]
    return [t for t in tests if bindings.truth_of(bindings.evaluate(bindings.make_expression(t), ad, ad)) != Truth.TRUE]


def _change(test: str, device: dict[str, str]) -> tuple[str, str]:
    """Returns the submit command behind a test of a device, and the change to it that this device would pass."""
    command, name = next((_COMMANDS[name] for _, name, _ in references(test) if name in _COMMANDS), ("", ""))
    if not command:
        return "require_gpus", f"drop `{quoted(test)}` from `require_gpus`"
    if not (value := device.get(name, "")).replace(".", "", 1).isdigit():
        return command, f"remove `{command}`"
    return command, f"set `{command} = {value if name == 'Capability' else safe_request('memory', float(value))}`"


def _in_words(device: Device) -> str:
    return ", ".join(f"{name} {shortened(value, 40)}" for name, value in device) or "none of those properties"
