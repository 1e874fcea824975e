"""The workers' tasks, which chain the apps together."""

from collections.abc import Mapping, Sequence

from django.conf import settings
from django.utils import timezone

from jobs.services.results import analyse_snapshot
from poolpolicy.celery import app
from poolpolicy.core.pool import polling, snapshots
from poolpolicy.core.publishing import delivery, holds
from poolpolicy.core.publishing.header import POOL
from poolpolicy.core.publishing.progress import is_held_back
from poolpolicy.core.web.background import start_on_commit
from poolpolicy.core.web.leases import lease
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


@app.task(name="poll")
def poll() -> None:
    with lease("poll") as held:
        if held:
            started = timezone.now()
            reading = read_sample_pool(started) if settings.DEMO else polling.read()
            learn_home_domains(reading)
            if snapshot := polling.store(reading, started):
                # Before the analysis, so that these do not wait for it or fail with it.
                note_numbers(current_slots(), snapshots.latest())
                note_stragglers(current_slots(), snapshots.latest())
                # The analysis needs the negotiators' constraints, and these daemons are few. Nodes are read apart.
                read_what_is_due([POOL], _ask)
                start_on_commit("read_configs")
                vacating.note_empty_places()
                if Block.active().exists() or Ceiling.objects.exists():
                    start_on_commit("tend_blocks")
                try:
                    slots = analyse_snapshot(snapshot.token).supply.slots
                except Exception as error:
                    polling.note_failed_analysis(error)
                    raise
                remember_gpus(slots)
                restarts.confirm(slots)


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
    holds.note_server_mode()
    for target_id in delivery.due_targets():
        deliver.apply_async([target_id], expires=60)
    if not is_held_back():
        check_folders.apply_async(expires=60)
        if sources.due_groups().exists():
            sync.apply_async(expires=60)
    if restarts.due().exists():
        restart.apply_async(expires=60)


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
