"""Reading the entries of a GlideinWMS factory's XML."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from poolpolicy.core.condor.classads.literals import quote
from sites.layouts.resources import GPUS, LayoutError, parse_resource_slots
from sites.nodes.entries import PilotKind
from sites.policy.names import is_name, split_names

MAX_BYTES = 8 * 1024 * 1024
MAX_ENTRIES = 10_000
MAX_ATTRIBUTES = 200
_MAX_VALUE = 4000
# What a pilot works out for itself, and our own stamps and rules, which an entry may have been given.
_NOT_ADVERTISED = re.compile(r"poolpolicy.*|(total(slot)?)?(cpus|memory|disk|gpus)|dynamicslot|offline|absent")


class FactoryError(ValueError):
    """A file that cannot be read as a factory's."""


@dataclass(frozen=True)
class Listed:
    name: str
    site: str
    kind: PilotKind


@dataclass(frozen=True)
class Skipped:
    name: str
    reason: str


@dataclass(frozen=True)
class Factory:
    entries: list[Listed]
    skipped: list[Skipped]
    # The names of the skipped entries that start no pilots.
    disabled: list[str]


@dataclass
class _Entry:
    alias: str = ""
    is_enabled: bool = True
    # By name in lower case.
    attrs: dict[str, Element] = field(default_factory=dict)

    def value(self, name: str) -> str:
        return attr.get("value", "").strip() if (attr := self.attrs.get(name.lower())) is not None else ""


def read_factory(files: Sequence[tuple[str, bytes]], vo: str, site_attributes: Sequence[str]) -> Factory:
    """`files` has each one's name and bytes. As in a factory, a later file adds to an entry of the same name."""
    found, factory = _entries([_root(*file) for file in files]), Factory([], [], [])
    for name, entry in found.items():
        site = next(filter(None, map(entry.value, site_attributes)), "")
        if reason := _why_skipped(name, entry, site, vo.strip(), site_attributes):
            factory.skipped.append(Skipped(name[:253], reason))
            factory.disabled.extend([name] * (not entry.is_enabled))
        else:
            factory.entries.append(Listed(name, site, _kind(entry.alias or name, entry)))
    return factory


def _root(name: str, data: bytes) -> Element:
    if len(data) > MAX_BYTES:
        raise FactoryError(f"{name} is larger than {MAX_BYTES // 1024**2} MB. Import the factory's files one by one.")
    try:
        return ElementTree.fromstring(data.lstrip(b" \t\r\n"))
    except DefusedXmlException:
        raise FactoryError(f"{name} declares XML entities, which no factory file needs. Remove them.") from None
    except (ParseError, LookupError, ValueError) as error:
        raise FactoryError(f"{name} is not well-formed XML: {str(error)[:200]}.") from None


def _entries(roots: Sequence[Element]) -> dict[str, _Entry]:
    of_all = {name: attr for root in roots if root.tag == "glidein" for name, attr in _attrs(root).items()}
    found: dict[str, _Entry] = {}
    for root in roots:
        sets = {
            entry: each for each in root.iterfind("entry_sets/entry_set") for entry in each.iterfind("entries/entry")
        }
        of_sets = cache(_attrs)
        for number, element in enumerate(root.iter("entry"), 1):
            if max(number, len(found) + 1) > MAX_ENTRIES:
                raise FactoryError(f"There are more than {MAX_ENTRIES:,} entries, which is the limit.")
            entry = found.setdefault(element.get("name", "").strip(), _Entry(attrs=dict(of_all)))
            entry.is_enabled = _is_on(element, "enabled", default=entry.is_enabled)
            if (parent := sets.get(element)) is not None:
                entry.alias = parent.get("alias", "").strip()
                entry.is_enabled &= _is_on(parent, "enabled")
                entry.attrs |= of_sets(parent)
            entry.attrs |= _attrs(element)
    if not found:
        raise FactoryError("There is no <entry> element. Give a factory's file of entries, not a frontend's.")
    return found


def _attrs(element: Element) -> dict[str, Element]:
    attrs = element.findall("attrs/attr")
    if len(attrs) > MAX_ATTRIBUTES:
        raise FactoryError(f"An element has {len(attrs):,} attributes; the limit is {MAX_ATTRIBUTES}.")
    return {attr.get("name", "").strip().lower(): attr for attr in attrs}


def _is_on(element: Element, flag: str, *, default: bool = True) -> bool:
    return element.get(flag, str(default)).strip().lower() in ("true", "1")


def _why_skipped(name: str, entry: _Entry, site: str, vo: str, site_attributes: Sequence[str]) -> str:
    if not entry.is_enabled:
        return "It is not enabled."
    wanted, listed_vos = split_names(vo.lower(), "word"), split_names(entry.value("GLIDEIN_Supported_VOs"), "word")
    if wanted and not {each.lower() for each in listed_vos} & set(wanted):
        near = [each for each in listed_vos if each.lower().startswith(tuple(wanted))]
        return f"It does not support {vo[:100]}." + (
            f" It supports {near[0][:64]}; to take it, add that VO." if near else ""
        )
    if not site:
        return f"It has no {' or '.join(site_attributes)}."
    if not is_name("machine", name) or not is_name("machine", entry.alias or name):
        return "Its name is empty, or holds more than letters, digits and _ . -."
    return ""


def _kind(name: str, entry: _Entry) -> PilotKind:
    def number(text: str) -> int | None:
        return int(text) or None if re.fullmatch("[0-9]{1,9}", text) else None

    attributes = {
        attr.get("name", "").strip(): text
        for key, attr in entry.attrs.items()
        if is_name("attribute", key) and not _NOT_ADVERTISED.fullmatch(key) and (text := _as_classad(attr))
    }
    # A pilot takes one core unless its entry says otherwise.
    cpus, memory = number(entry.value("GLIDEIN_CPUS") or "1"), number(entry.value("GLIDEIN_MaxMemMBs"))
    return PilotKind(name, cpus, memory, _gpus(entry), number(entry.value("GLIDEIN_Max_Walltime")), attributes)


def _as_classad(attr: Element) -> str:
    """Returns "" for an attribute that is not in a pilot's ad, or whose value only a pilot can work out."""
    value = attr.get("value", "").strip()
    if not _is_on(attr, "glidein_publish") or len(value) > _MAX_VALUE or not value.isprintable():
        return ""
    if attr.get("type", "string") == "string":
        return quote(value)
    return value.lower() if re.fullmatch(r"(?i)true|false|-?(0|[1-9][0-9]{0,17})", value) else ""


def _gpus(entry: _Entry) -> int | None:
    """GlideinWMS hides GPUs that the entry does not list."""
    text = entry.value("GLIDEIN_Resource_Slots")
    try:
        return next((spec.number for spec in parse_resource_slots(text) if spec.name == GPUS), 0)
    except LayoutError:
        return None if GPUS.lower() in text.lower() else 0
