"""What tells people on one Unix account apart: the VO of a job's proxy, and the subject of its token."""

from __future__ import annotations

import re

VO_PREFIX, TOKEN_PREFIX = "vo:", "token:"
VO, ISSUER, SUBJECT = IDENTITY_ATTRIBUTES = ("x509UserProxyVOName", "AuthTokenIssuer", "AuthTokenSubject")
# The default SECURE_JOB_ATTRS. A schedd sets these from the credential, and ignores what a submit file says of them.
_SET_BY_SCHEDD = re.compile(
    r"x509UserProxy(Subject|Email|VOName|FirstFQAN|FQAN)|AuthToken(Subject|Issuer|Groups|Id|Scopes)", re.IGNORECASE
)


class JobUser(str):
    """The user of one job, with the entries of a user list that the job's credentials fit."""

    identities: tuple[str, ...]

    def __new__(cls, user: str, vo: str = "", issuer: str = "", subject: str = "") -> JobUser:
        made = super().__new__(cls, user)
        made.identities = (VO_PREFIX + vo,) * bool(vo) + (f"{TOKEN_PREFIX}{issuer}#{subject}",) * bool(subject)
        return made


def is_set_by_schedd(attribute: str) -> bool:
    return _SET_BY_SCHEDD.fullmatch(attribute) is not None


def is_identity(name: str) -> bool:
    return name.startswith((VO_PREFIX, TOKEN_PREFIX))


def in_words(name: str) -> str:
    """The result has no #, which ends a line for some of the scripts that carry a rule's sentence to a pilot."""
    if name.startswith(TOKEN_PREFIX):
        issuer, _, subject = name.removeprefix(TOKEN_PREFIX).partition("#")
        return f"token {subject} of {issuer}"
    return name.replace(VO_PREFIX, "VO ", 1) if name.startswith(VO_PREFIX) else name
