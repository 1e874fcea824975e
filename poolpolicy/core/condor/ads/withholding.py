"""Keeping what is secret, or too large to work with, out of the ads that are stored and shown."""

import re

from poolpolicy.core.condor.classads.literals import quote

# A call of this name stands for a value that was left out. A match that depends on such a value is unknown.
WITHHELD = "withheld"
MAX_VALUE_CHARACTERS = 1_000_000

# A bare Capability is a claim. GPUs_Capability and similar names describe hardware, and stay.
_CREDENTIAL = re.compile(r"(remoteadmin)?capability|transferkey|\w*claimid(s|list)?|_condor_priv\w*", re.IGNORECASE)
# HTCondor copies attributes under these prefixes. Other names that end in "env" may be labels that START reads.
_COPY = r"(slot[0-9_]+|match_(exp_)?|orig_?|remote_?|submit_|pre|post|dagman_?)*"
_PRIVATE = re.compile(rf"\w*(args|arguments)|{_COPY}env(ironment)?|ec2userdata|gcemetadata", re.IGNORECASE)

_MARK = "***"
_IN_TEXT = re.compile(
    r'://(?P<address>(?:(?!,[\w+.-]{1,40}://)[^\s"\\]|\\.)*+)'
    # A starter that cannot run a job quotes its arguments in the hold reason.
    r'|(?P<arguments> with arguments )(?:(?!: \(errno=)[^"\\]|\\.)*+'
    r"|(?P<bearer>Bearer )[\w.~+/=-]{8,}+"
    r"|eyJ(?<![\w-]eyJ)[\w-]{8,}+\.[\w-]++\.[\w-]*+"
)
# A password may hold a slash, but a port is no password, and an image's digest is no host.
_USER_AND_PASSWORD = re.compile(r"\A(?:[^/:@]*+:(?![0-9]*+/).*|[^/]*)@(?!sha[0-9]+:)")


def is_credential(name: str) -> bool:
    return _CREDENTIAL.fullmatch(name) is not None


def storable(name: str, text: str) -> str:
    """Returns the expression to keep for an attribute."""
    if _PRIVATE.fullmatch(name) and text != '""':
        return withheld("arguments and environments are never stored")
    if len(text) > MAX_VALUE_CHARACTERS:
        return withheld(f"it has over {MAX_VALUE_CHARACTERS:,} characters")
    return without_secrets(text)


def withheld(why: str) -> str:
    return f"{WITHHELD}({quote(why)})"


def without_secrets(text: str) -> str:
    """Returns the expression with each token, and the password and query of each address, replaced by stars."""
    return _IN_TEXT.sub(_starred, text)


def _starred(found: re.Match[str]) -> str:
    if found["address"] is None:
        return (found["arguments"] or found["bearer"] or "") + _MARK
    path, _, query = _USER_AND_PASSWORD.sub(f"{_MARK}@", found["address"]).partition("?")
    return f"://{path}?{_MARK}" if query else f"://{path}"
