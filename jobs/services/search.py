"""Finding a site, machine, user, job id or part of the policy from one search box."""

from collections import Counter
from dataclasses import dataclass

from django.urls import reverse

from jobs.models import View
from jobs.services.results import Results
from jobs.services.running import running_jobs
from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.condor.classads.literals import string_of
from sites.models import Group, Qos, Site, Tier
from sites.policy.names import is_name

MAX_OF_A_KIND = 20


@dataclass(frozen=True)
class Found:
    kind: str
    name: str
    url: str


def search(results: Results, text: str) -> list[Found]:
    """Returns what fits the text. If just one thing fits exactly, it returns only that."""
    analysis, wanted = results.analysis, text.strip().casefold()
    slots, jobs = results.pool.slots, results.pool.jobs
    sites = {name: _url("slots", site=name) for name in analysis.supply.slots.by_site}
    sites |= {site.name: site.get_absolute_url() for site in Site.objects.all()}
    users = _values(jobs, "Owner") | {user.partition("@")[0] for user in _values(slots, "RemoteUser")}
    users.update(analysis.queue.person.tolist(), results.negotiation.running.person.tolist())
    users.update(*Group.objects.values_list("members", flat=True))

    def some(names: set[str]) -> list[str]:
        return sorted((name for name in names if wanted in name.casefold()), key=lambda name: (len(name), name))[
            :MAX_OF_A_KIND
        ]

    found = [Found("site", name, sites[name]) for name in some(set(sites))]
    for kind, model in (("group", Group), ("tier", Tier), ("QoS class", Qos), ("saved view", View)):
        pages = {each.name: each.get_absolute_url() for each in model._default_manager.only("name")}
        found += [Found(kind, name, pages[name]) for name in some(set(pages))]
    found += [Found("machine", name, _url("slots", machine=name)) for name in some(_values(slots, "Machine"))]
    found += [Found("user", name, _url("user", name=name)) for name in some(users)]
    if len(rows := analysis.select(job_id=wanted)) == 1:
        job = analysis.job(rows[0])
        found.append(Found("job", job.job_id, _url("job", schedd=job.schedd, job_id=job.job_id)))
    elif len(rows):
        found.append(Found("idle or held jobs", wanted, _url("jobs", job_id=wanted)))
    for running in running_jobs(results, None, wanted):
        found.append(Found("running job", running.job_id, _url("job", schedd=running.schedd, job_id=running.job_id)))
    exact = [each for each in found if each.name.casefold() == wanted]
    return exact if len(exact) == 1 else exact + [each for each in found if each not in exact]


def may_be_cut(found: list[Found]) -> bool:
    return MAX_OF_A_KIND in Counter(each.kind for each in found).values()


def could_be_user(text: str) -> bool:
    return is_name("account", text) and not text.replace(".", "").isdecimal()


def _values(ads: AdTable, attribute: str) -> set[str]:
    return set(map(string_of, ads.column(attribute).texts)) - {""}


def _url(page: str, /, **query: str) -> str:
    return reverse(page, query=query)
