"""A job that has not been submitted, as the ad that condor_submit would make of it."""

import re

from django.core.exceptions import ValidationError

from jobs.models.view import validate_constraint
from poolpolicy.core.condor.classads.literals import quote
from poolpolicy.core.condor.classads.syntax import to_new_syntax
from sites.policy.submit_names import RUNTIME

MAX_ATTRIBUTES = 50

_LINE = re.compile(r"(?:\+|MY\.)?([A-Za-z_]\w*)\s*=\s*(\S.*)", re.ASCII | re.IGNORECASE)


def parse_attributes(text: str) -> dict[str, str]:
    """Lines such as `+Purpose = "pingu"`."""
    attributes: dict[str, str] = {}
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        if not (match := _LINE.fullmatch(line)) or len(attributes) == MAX_ATTRIBUTES:
            raise ValidationError(f"Line {number} is not like +Name = value, or is past the {MAX_ATTRIBUTES}th.")
        if match[1].lower().startswith("request_") or match[1].lower() in ("requirements", "jobstatus"):
            raise ValidationError(f"Line {number}: give {match[1]} in its own field.")
        try:
            validate_constraint(match[2])
        except ValidationError as error:
            raise ValidationError(f"Line {number}: {error.messages[0]}") from None
        attributes[match[1]] = to_new_syntax(match[2])
    return attributes


def trial_ad(
    *,
    user: str,
    cpus: int,
    memory_mb: int,
    disk_mb: int,
    domain: str,
    gpus: int | None = None,
    resources: dict[str, int] | None = None,
    minutes: int | None = None,
    requirements: str = "",
    attributes: dict[str, str] | None = None,
) -> dict[str, str]:
    owner, _, given_domain = user.partition("@")
    requests = {"Cpus": cpus, "Memory": memory_mb, "Disk": disk_mb * 1024} | ({"GPUs": gpus} if gpus else {})
    requests |= resources or {}
    clauses = [f"({to_new_syntax(requirements)})"] * bool(requirements) + [
        f"TARGET.{name} >= Request{name}" for name in requests
    ]
    return {
        "JobUniverse": "5",
        "Owner": quote(owner),
        "User": quote(f"{owner}@{given_domain or domain}"),
        "Requirements": " && ".join(clauses),
        **{f"Request{name}": str(amount) for name, amount in requests.items()},
        **({RUNTIME: str(minutes * 60)} if minutes else {}),
        **(attributes or {}),
    }
