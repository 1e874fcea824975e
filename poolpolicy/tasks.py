"""The workers' tasks, which chain the apps together."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from django.conf import settings
from django.utils import timezone

from jobs.analysis import Analysis
from jobs.services.checks import run_checks
from jobs.services.results import analyse_snapshot
from jobs.services.usage import record_usage
from poolpolicy.celery import app
from poolpolicy.core.findings.sending import start_sending
from poolpolicy.core.pool import polling, sharing, snapshots
from poolpolicy.core.pool.models import Snapshot
from poolpolicy.core.publishing import delivery, holds
from poolpolicy.core.publishing.header import POOL
from poolpolicy.core.publishing.progress import is_held_back
from poolpolicy.core.web import health
from poolpolicy.core.web.background import start_on_commit
from poolpolicy.core.web.leases import lease
from poolpolicy.core.web.steps import note_step
from poolpolicy.demo.pool import read_sample_pool, sample_configs
from sites.models import Block, Ceiling
from sites.nodes.preflight.readers import Reader
from sites.services import caps, restarts, sources, vacating
from sites.services.delivery.reconfig import note_stragglers, reconfigure
from sites.services.polls.current_slots import current_slots
from sites.services.polls.home_domains import learn_home_domains
from sites.services.polls.inventory import remember_gpus
from sites.services.polls.readings import ask_daemons, read_what_is_due
from sites.services.polls.sightings import note_numbers
from sites.services.publishing.announcements import announce_windows
from sites.services.windows import end_spent_windows

logger = logging.getLogger(__name__)


@app.task(name="poll")
def poll() -> None:
    with lease("poll") as held:
        if held:
            started = timezone.now()
            note_step("poll", "Reading the slots and the queues")
            reading = read_sample_pool(started) if settings.DEMO else polling.read()
            learn_home_domains(reading)
            if snapshot := polling.store(reading, started):
                follow_poll(snapshot)
            else:
                run_checks(None, None)


@app.task(name="read_queue")
def read_queue(pk: int) -> None:
    sharing.read_queue(pk)


def follow_poll(snapshot: Snapshot) -> None:
    """A step that fails skips no other. The first failure is raised at the end."""
    pool, slots, failures, analysed = snapshots.latest(), current_slots(), [], list[Analysis]()
    steps: list[Callable[[], object]] = [
        # These come before the analysis, so that they do not wait for it.
        partial(note_numbers, slots, pool),
        partial(note_stragglers, slots, pool),
        # The analysis needs the negotiators' constraints, and these daemons are few. Nodes are read apart.
        partial(read_what_is_due, [POOL], _ask),
        partial(start_on_commit, "read_configs"),
        _look_after_blocks,
        lambda: analysed.append(_analyse(snapshot)),
        partial(_count_usage, snapshot),
        partial(remember_gpus, slots),
        partial(restarts.confirm, slots),
        lambda: run_checks(snapshot, next(iter(analysed), None)),
    ]
    for step in steps:
        try:
            step()
        except Exception as error:
            failures.append(error)
    for failure in failures[1:]:
        logger.error("Another step after the poll failed too.", exc_info=failure)
    if failures:
        raise failures[0]


def _look_after_blocks() -> None:
    vacating.note_empty_places()
    if Block.active().exists() or Ceiling.objects.exists():
        start_on_commit("tend_blocks")


def _analyse(snapshot: Snapshot) -> Analysis:
    try:
        return analyse_snapshot(snapshot.token)
    except Exception as error:
        polling.note_failed_analysis(error)
        raise


def _count_usage(snapshot: Snapshot) -> None:
    if polling.has_every_slot(snapshot):
        record_usage(current_slots(), snapshots.latest())
    if not is_held_back() and not holds.awaits_comparison():
        end_spent_windows()


@app.task(name="read_configs")
def read_configs(channels: list[str] | None = None) -> None:
    # Someone may be waiting for named channels, so they do not queue behind a round of the whole pool.
    with lease("configs of all" if channels is None else "configs") as held:
        if held:
            read_what_is_due(channels, _ask)


def _ask(readers: Sequence[Reader]) -> Sequence[Mapping[str, str] | str]:
    return sample_configs(readers) if settings.DEMO else ask_daemons(readers)


@app.task(name="sweep")
def sweep() -> None:
    health.report(health.SWEEP)
    holds.note_server_mode()
    for target_id in delivery.due_targets():
        deliver.apply_async([target_id], expires=60)
    if not is_held_back():
        check_folders.apply_async(expires=60)
        if sources.due_groups().exists():
            sync.apply_async(expires=60)
    if restarts.due().exists():
        restart.apply_async(expires=60)
    announce_windows()
    send_webhooks()


@app.task(name="send_webhooks")
def send_webhooks() -> None:
    if not is_held_back():
        start_sending()


@app.task(name="deliver")
def deliver(target_id: int) -> None:
    delivery.deliver(target_id, reconfigure)


@app.task(name="check_folders")
def check_folders() -> None:
    for target_id in delivery.check_folders():
        deliver.apply_async([target_id], expires=60)


@app.task(name="restart")
def restart() -> None:
    restarts.restart_due_nodes()


@app.task(name="tend_blocks")
def tend_blocks() -> None:
    with lease("blocks") as held:
        if held and not is_held_back() and not holds.awaits_comparison():
            caps.apply_caps()
            vacating.vacate_what_is_due()


@app.task(name="sync")
def sync() -> None:
    # One source is read at a time, so that slow ones leave the other workers free to deliver.
    with lease("sources") as held:
        if held and not holds.awaits_comparison():
            for group in sources.due_groups():
                sources.sync_group(actor=sources.ACTOR, group=group)
