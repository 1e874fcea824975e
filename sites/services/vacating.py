"""Noting when a blocked machine or site is empty, and vacating what is left where its block asks for that."""

from django.conf import settings
from django.urls import reverse
from django.utils import timezone

from poolpolicy.core.accounts.access import system_actor
from poolpolicy.core.audit.log import record
from poolpolicy.core.condor.ads.table import Rows
from poolpolicy.core.condor.daemons import client as daemons
from poolpolicy.core.pool import snapshots
from sites.models import Block
from sites.services.polls.current_slots import current_slots
from sites.services.polls.shown_blocks import enforcement_of, running_under

ACTOR = system_actor("vacating block")


def note_empty_places() -> None:
    blocks = list(Block.active().filter(user=""))
    for block, running in zip(blocks, running_under(blocks) if blocks else [], strict=True):
        if bool(len(running)) == bool(block.empty_since):
            since = None if len(running) else snapshots.latest().taken_at
            Block.objects.filter(pk=block.pk).update(empty_since=since, trouble="")


def vacate_what_is_due() -> None:
    blocks = Block.not_held().exclude(vacate_after_minutes=None)
    due = [block for block in blocks if block.vacates_at and block.vacates_at <= timezone.now()]
    gaps = enforcement_of(due)
    for block, running in zip(due, running_under(due) if due else [], strict=True):
        stored = Block.objects.filter(pk=block.pk)
        if len(running) and gaps[block.pk]:
            stored.update(trouble="Nothing is vacated until the block is enforced, since other jobs would start there.")
        elif len(running) and stored.exists():
            _vacate(block, running)


def _vacate(block: Block, rows: Rows) -> None:
    ads = current_slots().ads
    names, jobs, users = (ads.strings(name) for name in ("Name", "GlobalJobId", "RemoteUser"))
    runs = {f"{names[row]} {jobs[row]} {ads.text('JobStart', row)}": row for row in rows.tolist()}
    due = {run: row for run, row in runs.items() if run not in block.vacated}
    # A graceful vacate would first wait out the retirement time, which can be weeks.
    orders = [
        (ads.strings("MyAddress")[r], names[r], ads.numbers("RetirementTimeRemaining")[r] > 0) for r in due.values()
    ]
    causes = dict(zip(due, daemons.vacate(orders, timeout=settings.DAEMON_TIMEOUT_SECONDS), strict=True))
    if told := [row for run, row in due.items() if not causes[run]]:
        record(
            actor=ACTOR,
            action="vacate",
            kind="block",
            name=str(block),
            before={"jobs": [f"{jobs[row].rpartition('#')[0]} of {users[row]} on {names[row]}" for row in told]},
            reason=f"As {block.author} asked: {block.reason}",
            link=reverse("blocks"),
        )
    trouble = next((f"The startd of {names[due[run]]} {cause}" for run, cause in causes.items() if cause), "")
    Block.objects.filter(pk=block.pk).update(vacated=[run for run in runs if not causes.get(run)], trouble=trouble)
