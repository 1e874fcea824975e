"""What one poll shows to be in use, as the hours that one hour of it would add."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from jobs.matching.queue import RUNNING, SUSPENDED, TRANSFERRING
from jobs.usage.ledger import AMOUNTS, KEYS, Ledger
from poolpolicy.core.condor.ads.table import AdTable, Column, Mask, Numbers, Rows, Strings
from poolpolicy.core.condor.classads.literals import string_of
from poolpolicy.core.condor.matching.evaluation import values_of
from poolpolicy.core.condor.matching.side import Side
from sites.nodes.pairs import pair_rows
from sites.nodes.rollout import SILENT_SECONDS
from sites.nodes.slots import Slots
from sites.policy import stamps, submit_names
from sites.policy.identities import IDENTITY_ATTRIBUTES, VO, JobUser
from sites.policy.site import TierPolicy

# A suspended job uses no core.
_AT_WORK = ("Busy", "Retiring", "Vacating", "Killing")
_MAX_TEXT = 200
_MAX_AMOUNT = 10**6


class Sampled:
    """The slots that are at work in one poll, each with the ad of its job, which is empty if its schedd was silent."""

    def __init__(self, slots: Slots, jobs: AdTable, now: int) -> None:
        self.slots, self.now, self._all_jobs = slots, now, jobs
        # The collector goes on showing a node that has died.
        self._is_alive = ~(now - slots.ads.numbers("LastHeardFrom") > SILENT_SECONDS) & ~slots.offline
        at_work = slots.ads.column("Activity").map(lambda text: string_of(text) in _AT_WORK, bool)
        self.rows: Rows = np.flatnonzero(slots.claimed & at_work & self._is_alive)
        self.cores, self.gpus = (slots.amount(name)[self.rows].clip(0, _MAX_AMOUNT) for name in ("Cpus", "GPUs"))

    @cached_property
    def jobs(self) -> AdTable:
        started = self._all_jobs.where(np.isin(self._all_jobs.numbers("JobStatus"), (RUNNING, TRANSFERRING, SUSPENDED)))
        row_of = {text: row for row, text in enumerate(started.column("GlobalJobId").map(str, object).tolist()) if text}
        found = self.slots.ads.column("GlobalJobId").map(lambda text: row_of.get(text, len(started)), np.intp)
        return AdTable.concatenate([started, AdTable(1, {})]).take(found[self.rows])

    def in_an_hour(self) -> Ledger:
        slots, lent = self.slots, self._lent_cores()
        idle = np.flatnonzero(lent)
        rows, tiers = np.concatenate([self.rows, idle]), np.full(len(slots), "", object)
        stamped = np.flatnonzero(slots.ads.has(stamps.TIER))
        tiers[stamped] = values_of(Side(slots.ads, self.now), stamps.TIER, stamped)
        places = [each[rows].tolist() for each in (slots.site, slots.node_class, tiers)]
        people = [each.tolist() + [""] * len(idle) for each in self._people()]
        columns = [_column(key, texts) for key, texts in zip(KEYS, places + people, strict=True)]
        hours = np.zeros((len(rows), len(AMOUNTS)))
        hours[: len(self.rows), 0], hours[: len(self.rows), 1], hours[len(self.rows) :, 2] = (
            self.cores,
            self.gpus,
            lent[idle],
        )
        return Ledger(AdTable(len(rows), {column.name: column for column in columns}), hours).summed(KEYS)

    def qualifying(self, tier: TierPolicy) -> Mask:
        """As the tier's rule judges them. Of a job whose schedd was silent, only the user is known."""
        users = self.slots.ads.strings("RemoteUser")[self.rows]
        identities = list(
            zip(users.tolist(), *(self.jobs.strings(name).tolist() for name in IDENTITY_ATTRIBUTES), strict=True)
        )
        held = {each: tier.users.holds(JobUser(*each)) for each in set(identities)}

        def is_marked(text: str) -> bool:
            value = string_of(text)
            fits = (value.startswith(each[:-1]) if each.endswith("*") else value == each for each in tier.job_values)
            return any(fits) if tier.job_values else text.lower() == "true"

        marked = self.jobs.column(tier.job_attribute).map(is_marked, bool) if tier.job_attribute else True
        return np.array([held[each] for each in identities], bool) & marked

    def _lent_cores(self) -> Numbers:
        """Returns the cores of each slot that are no other slot's too."""
        slots = self.slots
        cores = np.where(slots.partitionable, slots.amount("TotalSlotCpus"), slots.amount("Cpus")).clip(0, _MAX_AMOUNT)
        cores[slots.has_parent | slots.backfill | ~self._is_alive] = 0
        cores[pair_rows(slots)[:, 1]] = 0
        return cores

    def _people(self) -> list[Strings]:
        user = self.slots.ads.strings("RemoteUser")[self.rows]
        person = self.jobs.strings(submit_names.PERSON)
        group = self.slots.ads.column("AccountingGroup").map(
            lambda text: string_of(text).split("@")[0].rpartition(".")[0], object
        )
        own_group = self.jobs.strings("AcctGroup")
        return [
            np.where(person != "", person, user),
            self.jobs.strings("ProjectName"),
            self.jobs.strings(VO),
            np.where(own_group != "", own_group, group[self.rows]),
        ]


def _column(key: str, values: Sequence[object]) -> Column:
    return Column.of(key, (value[:_MAX_TEXT] if isinstance(value, str) else "" for value in values))
