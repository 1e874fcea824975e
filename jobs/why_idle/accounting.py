"""Groups and users as the negotiator's accounting ads report them. Amounts are in slot weight, by default cores."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from poolpolicy.core.condor.ads.table import AdTable

ROOT_GROUP = "<none>"


@dataclass(frozen=True)
class GroupShare:
    name: str
    quota: float
    used: float
    requested: float
    accept_surplus: bool


@dataclass(frozen=True)
class UserShare:
    name: str
    priority: float
    used: float
    ceiling: float | None


@dataclass(frozen=True)
class FairShare:
    groups: list[GroupShare]
    # The best priority comes first.
    users: list[UserShare]

    def named_like(self, text: str) -> FairShare:
        part = text.casefold()
        return FairShare(
            [group for group in self.groups if part in group.name.casefold()],
            [user for user in self.users if part in user.name.casefold()],
        )


@dataclass(frozen=True)
class Quota:
    """What a group that takes no surplus may use, with its subgroups. One that `grows` is a share of the pool."""

    group: str
    cores: float
    used: float
    grows: bool
    # A fixed quota is scaled down while the pool is too small for all of them.
    configured: float


class Accounting:
    def __init__(self, ads: AdTable) -> None:
        self._ads = ads
        # Each negotiator reports on its own, and the newest report wins.
        rows = np.argsort(np.nan_to_num(ads.numbers("LastUpdate")), kind="stable").tolist()
        names, is_group = ads.strings("Name"), ads.numbers("IsAccountingGroup") == 1
        self._groups = {names[row].lower(): row for row in rows if is_group[row] and names[row]}
        self._users = {names[row]: row for row in rows if not is_group[row] and names[row]}

    @cached_property
    def shares(self) -> FairShare:
        groups = [self.group(name) for name in sorted(self._groups)]
        return FairShare(groups, sorted(map(self._user, self._users), key=lambda user: (user.priority, user.name)))

    @cached_property
    def ranked(self) -> dict[str, tuple[int, UserShare]]:
        return {user.name: (place, user) for place, user in enumerate(self.shares.users, 1)}

    def group(self, name: str) -> GroupShare:
        row = self._groups[name]
        figures = (self._number(each, row) for each in ("EffectiveQuota", "WeightedResourcesUsed", "Requested"))
        quota, used, requested = figures
        return GroupShare(self._ads.strings("Name")[row], quota, used, requested, self._policy(name) not in ("no", ""))

    def groups_of(self, accounting_group: str) -> list[str]:
        """Returns the lower-case names of a job's group and of those above it, its own first."""
        parts = accounting_group.lower().split(".")
        names = (".".join(parts[:length]) for length in range(len(parts), 0, -1))
        return [name for name in names if name in self._groups and name != ROOT_GROUP]

    def quotas_of(self, accounting_group: str) -> list[Quota]:
        names = self.groups_of(accounting_group)
        # With autoregroup, what a group leaves idle competes again outside of every group.
        if names and self._policy(names[0]) == "regroup":
            return []
        return [self._quota(name) for name in names if self._policy(name) == "no"]

    def _quota(self, name: str) -> Quota:
        row, group = self._groups[name], self.group(name)
        cores, configured = (
            self._number("SubtreeQuota", row, group.quota),
            self._number("ConfigQuota", row, group.quota),
        )
        used = sum(self.group(other).used for other in self._groups if f"{other}.".startswith(f"{name}."))
        return Quota(group.name, cores, used, 0 < configured < 1 or configured == 1 < cores, max(configured, cores))

    def _user(self, name: str) -> UserShare:
        row = self._users[name]
        ceiling = self._number("Ceiling", row, -1)
        used = self._number("WeightedResourcesUsed", row)
        return UserShare(name, self._number("Priority", row), used, ceiling if ceiling >= 0 else None)

    def _policy(self, name: str) -> str:
        return self._ads.strings("SurplusPolicy")[self._groups[name]].lower()

    def _number(self, attribute: str, row: int, default: float = 0) -> float:
        value = self._ads.numbers(attribute).item(row)
        return value if math.isfinite(value) else default
