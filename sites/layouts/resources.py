"""Resource slot specs, read from and written as GLIDEIN_Resource_Slots text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from fractions import Fraction

from poolpolicy.core.units import parse_megabytes

TYPES = ("main", "extra", "partitionable", "static", "staticextra")
GPUS = "GPUs"
DEFAULT_MEMORY_MB = 128
MAX_CHARACTERS = 4_000
MAX_RESOURCES = 16
MAX_NUMBER = 100_000
MAX_OWN_SLOTS = 256
MAX_MEMORY_MB = 64 * 1024**2

_PARAMETERS = ("name", "number", "memory", "type", "disk")
_ORDER = "The order is name,number,memory,type,disk."
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,39}")
# A resource X becomes the slot attributes X, TotalX, TotalSlotX and DetectedX, and the job attribute RequestX.
_TAKEN_NAME = re.compile(
    r"cpus?|gpu|mem|memory|ram|disk|swap|virtualmemory|names|slots?|loadavg|condorloadavg"
    r"|(?:inventory_|poolpolicy|total|detected|assigned|request|child|slot[0-9]|slott?ype|glidein_).*"
    r"|true|false|undefined|error|is|isnt|my|target|parent|self|root|toplevel"
    r"|name|machine|state|activity|start|rank|currentrank|requirements|withinresourcelimits|machineresources"
    r"|mytype|targettype|myaddress|arch|opsys|owner|user|mips|kflops|slotid|slotweight|partitionableslot|dynamicslot"
    r"|suspend|continue|preempt|kill|want_suspend|want_vacate|is_owner|isowner|offline|currenttime|maxjobretirementtime",
    re.IGNORECASE,
)
_SHARE = re.compile(r"([0-9]{1,3}(?:\.[0-9]{1,4})?)%|([0-9]{1,9})/([1-9][0-9]{0,8})")
_STRAIGHT_QUOTES = str.maketrans("\u201c\u201d\u2018\u2019", "\"\"''", "\ufeff\u200b")


class LayoutError(ValueError):
    """A layout that no node could run, or not this one. `field` is the site's field at fault."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


@dataclass(frozen=True)
class ResourceSlot:
    """As it was written: None and "" stand for the defaults. Memory and disk are totals."""

    name: str
    number: int | None = None
    memory_mb: int | None = None
    type: str = ""
    disk: str = ""
    # In place of `memory_mb`, a share of the node's memory.
    memory_percent: int | None = None

    def on_a_node_with(self, memory_mb: int) -> "ResourceSlot":
        if self.memory_percent is None:
            return self
        return replace(self, memory_mb=max(memory_mb * self.memory_percent // 100, self.own_slots), memory_percent=None)

    @property
    def memory(self) -> str:
        return (
            f"{self.memory_percent}%" if self.memory_percent else "" if self.memory_mb is None else str(self.memory_mb)
        )

    @property
    def is_detected(self) -> bool:
        return self.name == GPUS and self.number is None

    @property
    def count(self) -> int:
        """Returns the stated number or its default. For GPUs without a number, the node's own count applies."""
        return 1 if self.number is None else self.number

    @property
    def effective_type(self) -> str:
        if self.type:
            return self.type
        if self.is_detected:
            return "main"
        return "static" if self.count == 1 else "partitionable"

    @property
    def own_slots(self) -> int:
        return {"main": 0, "extra": 0, "partitionable": min(self.count, 1)}.get(self.effective_type, self.count)

    @property
    def memory_each_mb(self) -> int:
        total = DEFAULT_MEMORY_MB * self.count if self.memory_mb is None else self.memory_mb
        return total // self.own_slots if self.own_slots else 0

    @property
    def disk_share(self) -> Fraction | None:
        """Returns the share of the node's disk, or None unless a percentage or a fraction was given."""
        if not (match := _SHARE.fullmatch(self.disk)):
            return None
        return Fraction(match[1]) / 100 if match[1] else Fraction(int(match[2]), int(match[3]))

    @property
    def disk_mb(self) -> int | None:
        """Returns the disk in megabytes, or None unless an absolute size was given."""
        return parse_megabytes(self.disk) if self.disk.endswith("B") else None


def parse_resource_slots(text: str) -> tuple[ResourceSlot, ...]:
    if len(text) > MAX_CHARACTERS:
        raise _refusal(f"The text has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}.")
    entries = [entry.strip() for entry in re.split(r"[;\r\n]", _unwrapped(text)) if entry.strip()]
    if len(entries) > MAX_RESOURCES:
        raise _refusal(f"There are {len(entries)} resources; the limit is {MAX_RESOURCES}.")
    specs: dict[str, ResourceSlot] = {}
    for entry in entries:
        try:
            spec = _spec(**_parameters(entry))
        except ValueError as error:
            raise _refusal(f"In “{entry[:60]}”: {error}") from None
        if spec.name.lower() in specs:
            raise _refusal(f"{spec.name} is named twice (letter case does not count). Keep one.")
        specs[spec.name.lower()] = spec
    if (slots := sum(spec.own_slots for spec in specs.values())) > MAX_OWN_SLOTS:
        raise _refusal(f"That makes {slots:,} resource slots; the limit is {MAX_OWN_SLOTS}. Use type=partitionable.")
    return tuple(specs.values())


def format_resource_slots(specs: Iterable[ResourceSlot]) -> str:
    rows = ((spec.name, spec.number, spec.memory, spec.type, spec.disk) for spec in specs)
    return ";".join(",".join("" if value is None else str(value) for value in row).rstrip(",") for row in rows)


def _refusal(message: str) -> LayoutError:
    return LayoutError("resource_slots", message)


def _unwrapped(text: str) -> str:
    """The value alone, from a pasted <attr> line, an assignment or quotes."""
    text = text.translate(_STRAIGHT_QUOTES).strip()
    if not text.startswith("<"):
        return re.sub(r"(?i)^(?:GLIDEIN_Resource_Slots|value)\s*=\s*", "", text).strip("\"'")
    pairs = [(key.lower(), value) for key, _, value in re.findall(r"""\b(\w+)\s*=\s*(["'])(.*?)\2""", text, re.DOTALL)]
    names, values = ([value for key, value in pairs if key == wanted] for wanted in ("name", "value"))
    if [name.strip().lower() for name in names] != ["glidein_resource_slots"] or len(values) != 1:
        raise _refusal('Paste one line of the form <attr name="GLIDEIN_Resource_Slots" value="..."/>, or its value.')
    return str(values[0])


def _parameters(entry: str) -> dict[str, str]:
    given: dict[str, str] = {}
    for position, part in enumerate(entry.split(",")):
        key, named, value = (piece.strip() for piece in part.rpartition("="))
        if named and key.lower() not in _PARAMETERS:
            raise ValueError(f"“{key[:40]}” is not a parameter. Use {', '.join(_PARAMETERS)}.")
        if not value:
            continue
        if not named and position >= len(_PARAMETERS):
            raise ValueError(f"there are more than five values. {_ORDER} Separate resources with a semicolon.")
        key = key.lower() if named else _PARAMETERS[position]
        if key in given:
            raise ValueError(f"the {key} is given twice. {_ORDER}")
        if key in ("number", "memory") and value.lower() in TYPES:
            raise ValueError(f"“{value}” is a type, but stands where the {key} goes. Write type={value.lower()}.")
        given[key] = value
    return given


def _spec(name: str = "", number: str = "", memory: str = "", type: str = "", disk: str = "") -> ResourceSlot:
    if type and type.lower() not in TYPES:
        raise ValueError(f"“{type[:40]}” is not a type. Use one of {', '.join(TYPES)}. {_ORDER}")
    percent = _percent(memory) if memory.endswith("%") else None
    spec = ResourceSlot(
        _name(name), _number(number), None if percent else _memory(memory), type.lower(), _disk(disk), percent
    )
    if spec.number == 0 and spec.name != GPUS:
        raise ValueError("the number is 0. Give at least 1, or remove the resource.")
    if spec.is_detected and (spec.effective_type != "main" or (not type and (memory or disk))):
        raise ValueError(
            "a node sizes its slots before it counts its GPUs, so detected GPUs can only join the main slots. "
            "Give their number, or write GPUs,type=main."
        )
    if spec.own_slots and not spec.memory_each_mb:
        raise ValueError(f"{spec.memory_mb} MB of memory leaves its slots less than 1 MB each. The memory is a total.")
    if spec.disk_share is not None and not 0 < spec.disk_share <= 1:
        raise ValueError(f"the disk share is {spec.disk}. It must be above 0 and below 100%.")
    return spec


def _name(text: str) -> str:
    if text.lower() == GPUS.lower():
        return GPUS
    if not _NAME.fullmatch(text):
        raise ValueError("the name must be a letter, then up to 39 letters, digits or underscores, such as ioslot.")
    if _TAKEN_NAME.fullmatch(text):
        way_out = "Write GPUs" if text.lower() == "gpu" else "Choose another"
        raise ValueError(f"the name {text} clashes with one that HTCondor or PoolPolicy uses. {way_out}.")
    return text


def _number(text: str) -> int | None:
    if text and not (re.fullmatch("[0-9]{1,9}", text) and int(text) <= MAX_NUMBER):
        raise ValueError(f"the number must be a whole number up to {MAX_NUMBER:,}, not “{text[:40]}”. {_ORDER}")
    return int(text) if text else None


def _percent(text: str) -> int:
    if not re.fullmatch(r"[1-9][0-9]? *%", text):
        raise ValueError(f"the memory “{text[:40]}” must be a whole percentage from 1% to 99%.")
    return int(text[:-1])


def _memory(text: str) -> int | None:
    if not text:
        return None
    try:
        megabytes = parse_megabytes(text)
    except ValueError as error:
        raise ValueError(f"the memory {error}") from None
    if megabytes > MAX_MEMORY_MB:
        raise ValueError(f"the memory is {megabytes:,} MB; the limit is {MAX_MEMORY_MB:,} MB.")
    return megabytes


def _disk(text: str) -> str:
    text = "".join(text.split())
    if text.lower() in ("", "auto"):
        return ""
    if _SHARE.fullmatch(text):
        return text
    try:
        megabytes = parse_megabytes(text)
    except ValueError:
        megabytes = 0
    if not 0 < megabytes < 10**12:
        raise ValueError(f"the disk “{text[:40]}” is not a share or a size. Write it like 25%, 1/4, 10GB or auto.")
    return f"{megabytes}MB" if megabytes % 1024 else f"{megabytes // 1024}GB"
