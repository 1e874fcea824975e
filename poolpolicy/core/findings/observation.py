"""What a check reports of one poll. It needs no Django, so that checks can be pure."""

from dataclasses import dataclass, field
from enum import StrEnum, auto


class Severity(StrEnum):
    """The worst comes first."""

    CRITICAL = auto()
    WARNING = auto()
    INFO = auto()


@dataclass(frozen=True)
class Observation:
    """Within its check's kind, `key` is the same in every poll that sees the same trouble."""

    key: str
    severity: Severity
    subject: str
    # The evidence, and then the next step.
    message: str
    # The name of the page with the rows behind it, with its query or its object's id, and the words of the link.
    page: str
    link: str
    query: dict[str, str] = field(default_factory=dict)
    object_id: int | None = None
    # The daemons whose ads are its evidence, each as "schedd NAME", "history NAME" or "node NAME".
    sources: tuple[str, ...] = ()
    # Those that its button blocks.
    machines: tuple[str, ...] = ()
    # In how many polls in a row it must be seen before it opens.
    polls_to_open: int = 1
    # False if it only keeps open a finding that is open already.
    may_open: bool = True
