"""What needs a coordinator's attention, the most pressing first, each with the page of its remedy."""

from collections.abc import Iterator
from dataclasses import dataclass
from textwrap import shorten

from django.urls import reverse
from django.utils import timezone

from jobs.analysis import Analysis
from jobs.matching.causes import CAUSE_TITLES, Cause
from jobs.why_idle.outcome import Verdict
from poolpolicy.core.pool.status import current_status
from poolpolicy.core.publishing.progress import all_targets, progress_of
from poolpolicy.core.units import count, listed
from sites.models import Block, Ceiling, Group, Site
from sites.models.published_policies import all_published, published_pool_policy
from sites.nodes.rollout import NodeState
from sites.policy.places import twins_among
from sites.services.polls.current_slots import current_slots
from sites.services.polls.pool_rollout import pool_rollout
from sites.services.polls.shown_blocks import enforcement_of
from sites.services.polls.site_list import rollouts_of
from sites.services.previews.unpublished_changes import pending_drafts

# Longer than a delivery, a reconfig and a poll take, and than a pulling node's timer.
STUCK_SECONDS = 15 * 60
_SHOWN_OF_A_KIND = 3
_TONES = ("bad", "warn", "info")


@dataclass(frozen=True)
class Concern:
    tone: str
    text: str
    remedy: str
    url: str

    @property
    def urgency(self) -> str:
        return {"bad": "urgent", "warn": "look", "info": "note"}[self.tone]


def concerns(analysis: Analysis) -> list[Concern]:
    found = [
        *_silent_daemons(),
        *_deliveries(),
        *_twins(),
        *_rollouts(),
        *_pool_files(),
        *_blocks(),
        *_sources(),
        *_hopeless_jobs(analysis),
        *_stranding(analysis),
        *_drafts(),
    ]
    return sorted(found, key=lambda concern: _TONES.index(concern.tone))


def _silent_daemons() -> Iterator[Concern]:
    for problem in current_status().problems[:_SHOWN_OF_A_KIND]:
        yield Concern("bad", problem, "See which jobs are known", reverse("jobs"))


def _deliveries() -> Iterator[Concern]:
    failing = [str(target) for target in all_targets() if progress_of(target).state == "failing"]
    if failing:
        yield Concern("bad", f"Delivery fails to {listed(failing)}.", "See the errors", reverse("targets"))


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
        late = timezone.now().timestamp() - revision.time > STUCK_SECONDS
        # An old pilot is not stuck: it keeps its policy until it retires.
        behind = sum(node.state == NodeState.BEHIND and not (node.retires and node.revision) for node in state.nodes)
        troubles = (
            ("bad", state.counts[NodeState.DRIFTED], "drifted from", "See how"),
            ("bad", state.counts[NodeState.GONE], "gone since", "See which"),
            ("warn", behind * late, "still without", "Check the delivery"),
            ("info", state.counts[NodeState.NEEDS_RESTART], "awaiting a restart for", "Restart peacefully"),
        )
        for tone, nodes, words, remedy in troubles:
            if nodes:
                yield Concern(tone, f"{site}: {count(nodes, 'node')} {words} revision {revision.number}.", remedy, url)


def _pool_files() -> Iterator[Concern]:
    state, published, url = pool_rollout(), published_pool_policy(), reverse("pool-rollout")
    if published.classes and published.qos_mode == "enforce" and not state.qos_enforced:
        yield Concern("warn", f"QoS is not enforced. {state.qos_detail}", "See the daemons", url)
    elif drifted := [f"{each.kind} {each.name}" for each in state.daemons if each.state == NodeState.DRIFTED]:
        yield Concern("bad", f"The pool's files are undone on {listed(drifted)}.", "See how", url)


def _blocks() -> Iterator[Concern]:
    gaps = enforcement_of(active := list(Block.active()))
    shown = [not gaps[block.pk] for block in active if gaps[block.pk] or not block.is_upcoming]
    for block in Block.active().filter(user="").exclude(trouble="")[:_SHOWN_OF_A_KIND]:
        yield Concern("warn", f"The block {block} could not vacate every job.", "See why", reverse("blocks"))
    if not Block.active().exclude(max_cores=None).exists() and (left := Ceiling.objects.first()):
        yield Concern("warn", f"A cap has ended, and the {left} is not back yet.", "See the blocks", reverse("blocks"))
    if unenforced := shown.count(False):
        yield Concern("warn", f"{count(unenforced, 'block')} not enforced.", "See why", reverse("blocks"))
    if enforced := shown.count(True):
        yield Concern("info", f"{count(enforced, 'block')} in force.", "See or lift", reverse("blocks"))


def _sources() -> Iterator[Concern]:
    for group in Group.objects.exclude(held_back="").only("name", "held_back"):
        text = f"Group {group} was not updated from its source. {shorten(group.held_back, 240, placeholder=' …')}"
        yield Concern("warn", text, "Decide", group.get_absolute_url())


def _hopeless_jobs(analysis: Analysis) -> Iterator[Concern]:
    for group in analysis.groups(analysis.select(verdict=Verdict.NEVER))[:_SHOWN_OF_A_KIND]:
        owners, cause = listed([owner for owner, _ in group.users]), group.outcome.headline
        text = f"{count(group.jobs, 'job')} of {owners} can never run. {cause}."
        yield Concern("warn", text, "See what to change", reverse("jobs", query={"verdict": "never", "cause": cause}))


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
