"""A set of pool users: everyone, nobody, or names and groups. It says who it holds in ClassAds, Python and words."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

from poolpolicy.core.condor.classads.literals import quote
from sites.policy.identities import ISSUER, SUBJECT, TOKEN_PREFIX, VO, VO_PREFIX, JobUser, in_words, is_identity

GROUP_PREFIX = "group:"
ANY_DOMAIN = "@*"
# The metadata of a policy's field whose list keeps users out. In such a list a bare name means any domain.
DENIES = {"denies": True}
# The metadata of a field whose lists are worked out anew for each revision, and never changed in place.
LAID_OVER = {"laid over": True}

P = TypeVar("P")


@dataclass(frozen=True)
class Who:
    """`entries` as they were written, and the `members` that they stood for."""

    entries: tuple[str, ...] = ()
    members: tuple[str, ...] = ()
    # The domains that a member without one belongs to. None is any domain.
    home_domains: tuple[str, ...] | None = None
    is_everyone: bool = False

    @classmethod
    def of(cls, *names: str) -> Who:
        return cls(names, names)

    @property
    def is_nobody(self) -> bool:
        return not self.is_everyone and not self.members

    @property
    def groups(self) -> list[str]:
        return [entry.removeprefix(GROUP_PREFIX) for entry in self.entries if entry.startswith(GROUP_PREFIX)]

    @cached_property
    def accounts(self) -> tuple[str, ...]:
        return tuple(name for name in self.members if not is_identity(name))

    @cached_property
    def identities(self) -> tuple[str, ...]:
        return tuple(filter(is_identity, self.members))

    @property
    def has_bare_names(self) -> bool:
        return any("@" not in name for name in self.accounts)

    def at_home(self, domains: tuple[str, ...] | None) -> Who:
        """Returns the list as one that grants. Where every member has a domain, the home domains are no part of it."""
        return replace(self, home_domains=domains if self.has_bare_names else None)

    def together_with(self, other: Who) -> Who:
        """Returns the names of two lists that deny."""
        if not other.entries:
            return self
        return Who(tuple(dict.fromkeys(self.entries + other.entries)), tuple(sorted({*self.members, *other.members})))

    def holds(self, user: str) -> bool:
        """A user who is given without a domain is taken to be of a home domain."""
        owner, _, domain = user.partition("@")
        is_home = not domain or domain.lower() in map(str.lower, self.home_domains or ())
        listed = owner in self._of_any_domain or user in self._with_domain or (is_home and owner in self._of_home)
        shown = user.identities if isinstance(user, JobUser) else (user,)
        return self.is_everyone or listed or any(name in self.identities for name in shown)

    def may_hold(self, user: str) -> bool:
        """Whether it holds some jobs of a user whose credentials are not known."""
        return self.holds(user) or (bool(self.identities) and not isinstance(user, JobUser))

    def as_classad(self, scope: str = "TARGET.") -> str:
        """Returns a test of a job that is true or false, never undefined."""

        def among(attribute: str, names: Sequence[str]) -> str:
            # Unlike regexp() and member(), this takes neither notprod2 nor Prod for prod.
            return f'stringListMember({scope}{attribute}, {quote(",".join(names))}, ",") =?= true' if names else ""

        homes = quote(",".join(self.home_domains or ()))
        is_home = f'stringListIMember(splitUserName({scope}User)[1], {homes}, ",") =?= true'
        at_home = f"({among('Owner', self._of_home)} && {is_home})" if self._of_home else ""
        tests = [among("Owner", self._of_any_domain), at_home, among("User", self._with_domain), among(VO, self._vos)]
        tests += [
            f"({scope}{ISSUER} =?= {quote(issuer)} && {among(SUBJECT, subjects)})"
            for issuer, subjects in self._subjects.items()
        ]
        return " || ".join(filter(None, tests)) or str(self.is_everyone).lower()

    def as_python(self) -> str:
        """Returns the same test for a GlideinWMS frontend, in which `job` is a dict."""
        lists = {"Owner": self._of_any_domain, "User": self._with_domain, VO: self._vos}
        tests = [f'job.get("{attribute}") in {json.dumps(names)}' for attribute, names in lists.items() if names]
        tests += [
            f'(job.get("{ISSUER}") == {json.dumps(issuer)} and job.get("{SUBJECT}") in {json.dumps(subjects)})'
            for issuer, subjects in self._subjects.items()
        ]
        if self._of_home:
            homes = json.dumps([domain.lower() for domain in self.home_domains or ()])
            is_home = f'("%s" % job.get("User")).partition("@")[2].lower() in {homes}'
            tests.append(f'(job.get("Owner") in {json.dumps(self._of_home)} and {is_home})')
        return f"({' or '.join(tests) or self.is_everyone})"

    def __str__(self) -> str:
        """Returns a few names, for the sentences that go into slot ads."""
        if len(self.entries) > 4:
            return f"{', '.join(map(_in_words, self.entries[:3]))} and {len(self.entries) - 3} others"
        return self.in_full

    @property
    def in_full(self) -> str:
        return ", ".join(map(_in_words, self.entries)) or ("everyone" if self.is_everyone else "nobody")

    def changes_from(self, old: Who, title: str) -> list[str]:
        """Returns sentences that start with `title`, such as "Allowed users"."""
        if old == self:
            return []
        if old.is_everyone or self.is_everyone or (old.members, old.home_domains) == (self.members, self.home_domains):
            return [f"{title} change from {old.in_full} to {self.in_full}."]
        if old.home_domains != self.home_domains:
            others = self.changes_from(replace(old, home_domains=self.home_domains), title)
            keeps_bare_names = any("@" not in name for name in set(old.accounts) & set(self.accounts))
            meaning = f"a name without a domain means a user of {self._domains}, and no longer of {old._domains}"
            return [f"{title}: {meaning}."] * keeps_bare_names + others
        sides = {"gain": set(self.members) - set(old.members), "lose": set(old.members) - set(self.members)}
        return [f"{title} {verb} {Who.of(*sorted(names)).in_full}." for verb, names in sides.items() if names]

    @property
    def _domains(self) -> str:
        return "any domain" if self.home_domains is None else " or ".join(self.home_domains) or "no domain"

    @cached_property
    def _of_any_domain(self) -> tuple[str, ...]:
        bare = [name for name in self.accounts if "@" not in name] if self.home_domains is None else []
        starred = [name.removesuffix(ANY_DOMAIN) for name in self.accounts if name.endswith(ANY_DOMAIN)]
        return tuple(dict.fromkeys([*bare, *starred]))

    @cached_property
    def _of_home(self) -> tuple[str, ...]:
        return tuple(name for name in self.accounts if "@" not in name) if self.home_domains else ()

    @cached_property
    def _with_domain(self) -> tuple[str, ...]:
        return tuple(name for name in self.accounts if "@" in name and not name.endswith(ANY_DOMAIN))

    @cached_property
    def _vos(self) -> tuple[str, ...]:
        return tuple(name.removeprefix(VO_PREFIX) for name in self.identities if name.startswith(VO_PREFIX))

    @cached_property
    def _subjects(self) -> dict[str, list[str]]:
        """The subjects of tokens, by issuer."""
        found: dict[str, list[str]] = {}
        for name in self.identities:
            if name.startswith(TOKEN_PREFIX):
                issuer, _, subject = name.removeprefix(TOKEN_PREFIX).partition("#")
                found.setdefault(issuer, []).append(subject)
        return found


EVERYONE, NOBODY = Who(is_everyone=True), Who()


def groups_in(policy: Any) -> set[str]:
    """Returns the names of the groups that any list of a policy uses."""
    if isinstance(policy, Who):
        return set(policy.groups)
    return {name for _, parts in _parts_of(policy) for part in parts for name in groups_in(part)}


def with_home_domains(policy: P, domains: tuple[str, ...] | None) -> P:
    """Returns the policy with these home domains in every list that grants."""
    return with_lists(policy, lambda users, grants: users.at_home(domains) if grants else users)


def with_lists(policy: P, change: Callable[[Who, bool], Who], grants: bool = True) -> P:
    """Returns the policy with each user list changed. `change` is also told whether the list grants."""
    if isinstance(policy, Who):
        return change(policy, grants)  # type: ignore[return-value]
    changed = {
        field.name: tuple(new) if isinstance(getattr(policy, field.name), tuple) else new[0]
        for field, parts in _parts_of(policy)
        if (new := [with_lists(part, change, field.metadata != DENIES) for part in parts])
    }
    return replace(policy, **changed)  # type: ignore[type-var]


def _in_words(entry: str) -> str:
    return f"group {entry.removeprefix(GROUP_PREFIX)}" if entry.startswith(GROUP_PREFIX) else in_words(entry)


def _parts_of(policy: Any) -> Iterator[tuple[Any, list[Any]]]:
    """Yields each field, with the lists and nested policies that it holds."""
    for field in fields(policy):
        value = getattr(policy, field.name)
        if field.metadata != LAID_OVER:
            yield field, list(filter(is_dataclass, value if isinstance(value, tuple) else [value]))
