"""The workers' tasks, which chain the apps together."""

from django.conf import settings
from django.utils import timezone

from jobs.results import analyse_snapshot
from poolpolicy.celery import app
from poolpolicy.demo.pool import read_sample_pool
from poolpolicy.pool import polling
from poolpolicy.publishing import delivery
from poolpolicy.web.leases import lease
from sites import restarts
from sites.home_domains import learn_home_domains
from sites.inventory import remember_gpus
from sites.reconfig import reconfigure


@app.task(name="poll")
def poll() -> None:
    with lease("poll") as held:
        if held:
            started = timezone.now()
            reading = read_sample_pool(started) if settings.DEMO else polling.read()
            learn_home_domains(reading)
            if snapshot := polling.store(reading, started):
                try:
                    slots = analyse_snapshot(snapshot.token).supply.slots
                except Exception as error:
                    polling.note_failed_analysis(error)
                    raise
                remember_gpus(slots)
                restarts.confirm(slots)


@app.task(name="sweep")
def sweep() -> None:
    for target_id in delivery.due_targets():
        deliver.apply_async([target_id], expires=60)
    if restarts.due().exists():
        restart.apply_async(expires=60)


@app.task(name="deliver")
def deliver(target_id: int) -> None:
    delivery.deliver(target_id, reconfigure)


@app.task(name="restart")
def restart() -> None:
    restarts.carry_out()
