"""What the overview lists beside the findings: what is worth knowing, and is no trouble that calls for an alert."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.urls import reverse

from jobs.analysis import Analysis
from jobs.matching.causes import CAUSE_TITLES, Cause
from poolpolicy.core.units import count, listed
from sites.models import Block, Site
from sites.models.published_policies import all_published
from sites.nodes.rollout import NodeState
from sites.policy.places import twins_among
from sites.services.polls.current_slots import current_slots
from sites.services.polls.shown_blocks import enforcement_of
from sites.services.polls.site_list import rollouts_of
from sites.services.previews.unpublished_changes import pending_drafts

_SHOWN_OF_A_KIND = 3
_TONES = ("warn", "info")


@dataclass(frozen=True)
class Concern:
    tone: str
    text: str
    remedy: str
    url: str

    @property
    def urgency(self) -> str:
        return {"warn": "look", "info": "note"}[self.tone]


def concerns(analysis: Analysis) -> list[Concern]:
    found = [*_twins(), *_rollouts(), *_blocks(), *_stranding(analysis), *_drafts()]
    return sorted(found, key=lambda concern: _TONES.index(concern.tone))


def _twins() -> Iterator[Concern]:
    sites = {site.name: site for site in Site.objects.all()}
    for names in twins_among(sites):
        text = (
            f"Sites {listed(names)} differ only in letter case, which does not tell sites apart. Which do you keep? "
            "Rename each other one, or release and archive it."
        )
        yield Concern("warn", text, "Choose which to keep", sites[names[-1]].get_absolute_url())


def _rollouts() -> Iterator[Concern]:
    sites, slots = list(Site.objects.all()), current_slots()
    published, rollouts = all_published(site.key for site in sites), rollouts_of(sites, slots)
    for site in sites:
        if (revision := published.get(site.key)) is None:
            continue
        state, url = rollouts[site.key], site.url_of_page("rollout")
        troubles = (
            ("warn", state.counts[NodeState.GONE], "gone since", "See which"),
            ("info", state.counts[NodeState.NEEDS_RESTART], "awaiting a restart for", "Restart peacefully"),
        )
        for tone, nodes, words, remedy in troubles:
            if nodes:
                yield Concern(tone, f"{site}: {count(nodes, 'node')} {words} revision {revision.number}.", remedy, url)


def _blocks() -> Iterator[Concern]:
    gaps = enforcement_of(active := list(Block.active()))
    shown = [not gaps[block.pk] for block in active if not block.is_upcoming]
    if unenforced := shown.count(False):
        yield Concern("warn", f"{count(unenforced, 'block')} not enforced.", "See why", reverse("blocks"))
    if enforced := shown.count(True):
        yield Concern("info", f"{count(enforced, 'block')} in force.", "See or lift", reverse("blocks"))


def _stranding(analysis: Analysis) -> Iterator[Concern]:
    def wasted(stranded: dict[Cause, int]) -> dict[Cause, int]:
        return {cause: cores for cause, cores in stranded.items() if cause != Cause.NO_DEMAND}

    sites = sorted(analysis.capacity().sites, key=lambda site: -sum(wasted(site.stranded).values()))
    for site in sites[:_SHOWN_OF_A_KIND]:
        causes = wasted(site.stranded)
        cores, most = sum(causes.values()), max(causes, key=causes.__getitem__)
        if cores >= 8 and cores * 2 > site.idle_cores:
            text = f"{site.name} strands {count(cores, 'core')} while jobs wait. Mostly: {CAUSE_TITLES[most].lower()}."
            yield Concern("warn", text, "See where", reverse("map", query={"site": site.name}))


def _drafts() -> Iterator[Concern]:
    if names := [str(draft) if isinstance(draft, Site) else "the pool" for draft, _ in pending_drafts()]:
        yield Concern("info", f"Unpublished changes to {listed(names)}.", "Review them", reverse("pending"))
