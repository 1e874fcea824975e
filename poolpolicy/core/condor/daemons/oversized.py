"""Reading a page of a queue that holds a job whose ad is too large, which makes the bindings drop the whole reply."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import classad2
import htcondor2

from poolpolicy.core.condor.ads.withholding import withheld
from poolpolicy.core.condor.classads.literals import quote

# Past this many failed requests, the jobs of one owner are no longer told apart. Other owners' jobs always are.
MAX_FAILURES_WITHIN_OWNERS = 24
# The schedd sets these, so no user can make them large.
_IDENTITY = ["Owner", "User", "ClusterId", "ProcId", "JobStatus", "GlobalJobId", "ServerTime"]
_WHY = "the ad of this job, or of another of its owner's, is too large to fetch, at over about 1 MB"


class PageReader:
    def __init__(self, query: Callable[..., list[Any]]) -> None:
        self._query, self._failures = query, 0

    def read(self, page: str) -> Iterator[Any]:
        """Yields the ads that meet the constraint. One that cannot be fetched gets a stand-in."""
        try:
            yield from self._query(page)
        except htcondor2.HTCondorException:
            yield from self._in_halves(page, sorted(self._query(page, projection=_IDENTITY), key=_place))

    def _in_halves(self, page: str, jobs: list[Any]) -> Iterator[Any]:
        failed = deque([jobs] if jobs else [])
        while failed:
            part = failed.popleft()
            has_one_owner = _place(part[0])[0] == _place(part[-1])[0]
            self._failures += has_one_owner
            if len(part) == 1 or (has_one_owner and self._failures > MAX_FAILURES_WITHIN_OWNERS):
                yield from map(_stand_in, part)
                continue
            for half in _halves(part):
                try:
                    yield from self._query(f"({page}) && {_constraint_for(half)}")
                except htcondor2.HTCondorException:
                    failed.append(half)


def _place(job: Any) -> tuple[str, int, int]:
    return str(job.get("Owner", "")), job["ClusterId"], job["ProcId"]


def _halves(jobs: list[Any]) -> tuple[list[Any], list[Any]]:
    """Cuts between owners if there are several, else between clusters, whose jobs share most of their attributes."""
    places = list(map(_place, jobs))
    level = next(level for level in range(3) if places[0][level] != places[-1][level])
    cuts = [row for row in range(1, len(jobs)) if places[row - 1][level] != places[row][level]]
    cut = cuts[len(cuts) // 2]
    return jobs[:cut], jobs[cut:]


def _constraint_for(jobs: list[Any]) -> str:
    first, last = _place(jobs[0]), _place(jobs[-1])
    owners = ", ".join(map(quote, sorted({_place(job)[0] for job in jobs})))
    tests = [f'identicalMember(Owner ?: "", {{{owners}}})']
    for level, name in ((1, "ClusterId"), (2, "ProcId")):
        if first[:level] == last[:level]:
            tests.append(f"{name} >= {first[level]} && {name} <= {last[level]}")
    return " && ".join(tests)


def _stand_in(job: Any) -> Any:
    job["Requirements"] = classad2.ExprTree(withheld(_WHY))
    job["HoldReason"] = f"The reason is not known, since {_WHY}"
    return job
