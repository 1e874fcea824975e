"""Trouble in the queue: waves of holds, restart loops, and jobs that can never run."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from jobs.analysis import Analysis
from jobs.matching.history import LOOP_SECONDS, LOOP_STARTS, in_restart_loop, starts
from jobs.matching.queue import IDLE, RUNNING, Queue
from jobs.why_idle.outcome import Reason, Verdict
from poolpolicy.core.condor.ads.table import AdTable, Strings
from poolpolicy.core.condor.classads.literals import string_of
from poolpolicy.core.condor.matching.side import members
from poolpolicy.core.findings.observation import Observation, Severity
from poolpolicy.core.units import count, listed
from sites.nodes.slots import Slots, groups_of

MANY_JOBS = 10
WAVE_SECONDS = 3600
# Held on request, submitted on hold, and spooling.
_MEANT_HOLDS = (1, 15, 16)
# A cause that hits more users than this is not theirs.
_FEW_USERS = 2


def hold_waves(analysis: Analysis, slots: Slots) -> Iterable[Observation]:
    """A wave opens on the holds of the last hour, and lasts while its jobs stay held."""
    waves = [*_waves(analysis, slots, only_recent=False), *_waves(analysis, slots, only_recent=True)]
    return {each.key: each for each in waves}.values()


def _waves(analysis: Analysis, slots: Slots, *, only_recent: bool) -> Iterator[Observation]:
    """A wave is its site's if most of it is there, the pool's if it hits many users, and otherwise each user's own."""
    queue, codes = analysis.queue, np.nan_to_num(analysis.queue.numbers("HoldReasonCode"))
    is_old = only_recent & (analysis.supply.now - queue.numbers("EnteredCurrentStatus") > WAVE_SECONDS)
    state = "went on hold within an hour" if only_recent else "are still on hold"
    held = np.flatnonzero(queue.held & ~is_old & ~np.isin(codes, _MEANT_HOLDS))
    if len(held) < MANY_JOBS:
        return
    ads, site_of_node = queue.ads.take(held), dict(zip(slots.node.tolist(), slots.site.tolist(), strict=True))
    sites = ads.column("LastRemoteHost").map(
        lambda text: site_of_node.get(string_of(text).split("@", 1)[-1], ""), object
    )
    for name in (
        "MachineAttrPoolPolicySite0",
        "MachineAttrGLIDEIN_Site0",
        "MATCH_EXP_JOB_GLIDEIN_Site",
        "MATCH_GLIDEIN_Site",
    ):
        sites = np.where(sites == "", ads.strings(name), sites)
    for part in members(np.unique(codes[held], return_inverse=True)[1]):
        by_user, (site, there) = groups_of(queue.person[held], part), Counter(sites[part].tolist()).most_common(1)[0]
        if len(by_user) > _FEW_USERS and site and there >= 0.8 * len(part):
            waves = {site: part}
        else:
            waves = {user: some for user, some in by_user.items() if len(some) >= MANY_JOBS}
            waves = (
                {"the pool": part} if len(waves) > _FEW_USERS or (not waves and len(by_user) > _FEW_USERS) else waves
            )
        for subject, some in waves.items():
            if len(rows := held[some]) >= MANY_JOBS:
                at = _commonest(sites[some])
                yield Observation(
                    key=f"{codes[rows[0]]} {subject}",
                    severity=Severity.WARNING,
                    subject=subject,
                    message=(
                        f"{count(len(rows), 'job')} of {_commonest(queue.person[rows])} {state}"
                        f"{f', at {at}' * bool(at)}. {analysis.outcome(rows[0]).message}"
                    ),
                    page="jobs",
                    link="See the jobs",
                    query={"verdict": "held"} | ({"owner": subject} if subject in by_user else {}),
                    sources=schedds_of(queue.schedd[rows]),
                    may_open=only_recent,
                )


def restart_loops(jobs: AdTable, now: int) -> Iterator[Observation]:
    """A job in a loop is as often seen running as idle."""
    queue = Queue(jobs.where(starts(jobs) >= LOOP_STARTS), (IDLE, RUNNING))
    has_got_out = (queue.numbers("JobStatus") == RUNNING) & (now - queue.numbers("JobCurrentStartDate") > LOOP_SECONDS)
    for user, rows in groups_of(queue.person, np.flatnonzero(in_restart_loop(queue.ads) & ~has_got_out)).items():
        worst = int(rows[starts(queue.ads)[rows].argmax()])
        yield Observation(
            key=user,
            severity=Severity.WARNING,
            subject=user,
            message=(
                f"{user} has {count(len(rows), 'job')} in a restart loop. Job {queue.job_id(worst)} has started "
                f"{starts(queue.ads)[worst]:,.0f} times. Have its user read its error output, and mend or remove it."
            ),
            page="job",
            link="See that job",
            query={"schedd": queue.schedd[worst], "job_id": queue.job_id(worst)},
            sources=schedds_of(queue.schedd[rows]),
        )


def hopeless_jobs(analysis: Analysis) -> Iterator[Observation]:
    never = np.flatnonzero(analysis.where(lambda found: found.verdict == Verdict.NEVER) & analysis.queue.is_own)
    queue, reasons = analysis.queue, np.array([found.reason for found in analysis.outcomes], object)
    # Nothing can be said of the jobs while the pool has no slots at all.
    for user, rows in groups_of(queue.person, never[reasons[analysis.outcome_of[never]] != Reason.NO_SLOTS]).items():
        if len(rows) >= MANY_JOBS:
            commonest = analysis.outcomes[int(np.bincount(analysis.outcome_of[rows]).argmax())]
            yield Observation(
                key=user,
                severity=Severity.WARNING,
                subject=user,
                message=f"{count(len(rows), 'job')} of {user} can never run. {commonest.message}",
                page="jobs",
                link="See what to change",
                query={"verdict": "never", "owner": user},
                sources=schedds_of(queue.schedd[rows]),
            )


def schedds_of(names: Strings) -> tuple[str, ...]:
    return tuple(f"schedd {name}" for name in sorted(set(names.tolist()) - {""}))


def _commonest(names: Strings) -> str:
    counts = Counter(filter(None, names.tolist())).most_common()
    return listed([f"{name} ({jobs:,})" if len(counts) > 1 else name for name, jobs in counts], 4)
