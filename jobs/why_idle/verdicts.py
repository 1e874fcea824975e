"""Each job's verdict, and the sentence that explains it."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, datetime

from jobs.matching.away import LAST_SEEN
from jobs.matching.shapes import Shapes
from jobs.matching.supply import Supply
from jobs.why_idle.blame import Gap, blockers_of, smallest_gaps
from jobs.why_idle.negotiation import Negotiation
from jobs.why_idle.wording import Wording, Words, listed
from poolpolicy.core.condor.matching import bitsets
from poolpolicy.core.condor.matching.clauses import Matching, Refusal
from poolpolicy.core.units import count, duration
from sites.policy import stamps

VERDICTS = ("never", "unknown", "held", "waiting", "matches", "no_slot_needed")
TONES = {"never": "bad", "unknown": "warn", "held": "warn", "waiting": "info", "matches": "good"}


@dataclass(frozen=True)
class Outcome:
    """What is true of every job of one shape. `sites` are those where it could ever run."""

    verdict: str
    reason: str
    headline: str
    message: str
    free_slots: int = 0
    sites: tuple[str, ...] = ()

    @property
    def tone(self) -> str:
        return TONES.get(self.verdict, "plain")


@dataclass(frozen=True)
class Job:
    job_id: str
    schedd: str
    owner: str
    free_slots: int
    verdict: str
    reason: str
    message: str


class Judge:
    def __init__(self, shapes: Shapes, supply: Supply, matching: Matching) -> None:
        self.shapes, self.supply, self.matching = shapes, supply, matching
        self.wording = Wording(shapes, supply)
        self._sites: dict[int, tuple[str, ...]] = {}

    def matches(self, shape: int) -> int:
        refused = 0
        for refusal in self.matching.refusals(shape):
            refused |= refusal.slots
        return (self.supply.free | self.supply.potential) & ~refused

    def gaps(self, shape: int, among: int, limit: int = 3) -> list[Gap]:
        blockers = blockers_of(self.matching.refusals(shape), shape, self.shapes, self.supply, among)
        return smallest_gaps(blockers, among, limit)

    def explain(self, gap: Gap, shape: int, subject: str = "slot that accepts it") -> list[Words]:
        return [self.wording.words(blocker, shape, gap.slots, subject) for blocker in gap.blockers]

    def outcome(self, shape: int, negotiation: Negotiation, rejection: str = "") -> Outcome:
        matches = self.matches(shape)
        if not matches:
            return self._unknown(self.matching.refusals(shape)) or self._never(shape)
        if matches not in self._sites:
            self._sites[matches] = tuple(self.supply.sites_in(matches))
        sites, free = self._sites[matches], matches & self.supply.free
        if not free:
            return Outcome("waiting", *self._waiting(shape, matches), sites=sites)
        reason, headline, holdup = negotiation.holdup(self.shapes.ads, shape, rejection)
        verb = "matches" if free.bit_count() == 1 else "match"
        message = f"{count(free.bit_count(), 'free slot')} {verb}, at {self.wording.place(free)}. {holdup}"
        return Outcome("matches", reason, headline, message + self._time_warning(shape, free), free.bit_count(), sites)

    def _time_warning(self, shape: int, free: int) -> str:
        if not (needed := self.shapes.runtime[shape]):
            return ""
        longest = self.supply.time_left[self.wording.largest("time", self.supply.time_left, free)]
        if needed <= longest:
            return ""
        return f" It needs {duration(needed)} and none has over {duration(longest)} left, so it would be cut short."

    def _unknown(self, refusals: list[Refusal]) -> Outcome | None:
        if not (unsure := [refusal for refusal in refusals if refusal.unknown]):
            return None
        possible = self.supply.potential
        for refusal in refusals:
            possible &= ~refusal.slots | refusal.unknown
        own = next((refusal for refusal in unsure if refusal.of_job), None)
        culprit = own if own and own.clause.trouble else next((r for r in unsure if r.unknown & possible), None)
        if culprit is None:
            return None
        detail = culprit.clause.trouble or f"`{culprit.clause.text[:200]}` is too large or too slow to evaluate"
        whose = "Its ad" if culprit.of_job else f"Its match with {self.wording.place(culprit.unknown)}"
        message = f"{whose} could not be analysed: {detail.rstrip('.')}. Correct or simplify that expression."
        return Outcome("unknown", "not_analysed", "Could not be analysed", message)

    def _never(self, shape: int) -> Outcome:
        if not self.supply.potential:
            return Outcome("never", "no_slots", "The pool has no slots", "The pool has no slots. Start some nodes.")
        nearest, *others = (self.explain(gap, shape) for gap in self.gaps(shape, self.supply.potential))
        causes = ". ".join(words.cause for words in nearest)
        remedies = dict.fromkeys(remedy_of(words) for words in [nearest, *others][:2])
        if len(nearest) == 1 and nearest[0].reason == "policy":
            remedies = {nearest[0].remedy.partition(" (")[0]: None}
        message = f"{causes}. {capitalized(', or '.join(remedies))}."
        return Outcome("never", nearest[0].reason, nearest[0].headline, message)

    def _no_pilots(self, matches: int) -> tuple[str, str, str]:
        place, seen = self.wording.place(matches), self.supply.amount(LAST_SEEN)[bitsets.positions(matches)].max()
        if seen >= self.supply.now:
            message = f"It fits new pilots at {place}; those that run now have an older policy. It waits for one."
        else:
            when = f"{datetime.fromtimestamp(seen, UTC):%Y-%m-%d %H:%M} UTC, {duration(self.supply.now - seen)} ago"
            message = (
                f"It fits only pilots at {place}, and none such is in the pool; last seen {when}. It waits for one."
            )
        return "no_pilots", f"Waits for a pilot at {place}", message

    def _waiting(self, shape: int, matches: int) -> tuple[str, str, str]:
        supply = self.supply
        if not matches & ~supply.blocked:
            sentence = supply.ads.strings(stamps.BLOCKED)[bitsets.first(matches)]
            cause = f"{self.wording.place(matches)} is {sentence}"
            return "blocked", cause, f"{cause}. It fits nowhere else, and waits for the block to end."
        if not matches & ~supply.away:
            return self._no_pilots(matches)
        matches &= ~supply.away
        fits = f"It fits {count(matches.bit_count(), 'slot')} at {self.wording.place(matches)}"
        if blocked := matches & supply.behind_busy_partner:
            message = (
                f"{fits}. Partner slot busy: {count(blocked.bit_count(), 'slot')} of them must stand empty while a "
                "high-priority job uses the core. It waits for that job to end, or for another slot."
            )
            return "partner_busy", "Partner slot busy", message
        matches &= ~supply.shutting_down
        if not matches:
            message = f"{fits}, on nodes that are shutting down or restarting. It waits for one to come back."
            return "unavailable", "Every node that fits is shutting down", message
        if not matches & ~supply.unavailable:
            rows = supply.rows[bitsets.positions(matches)]
            states = " or ".join(sorted(set(supply.slots.ads.strings("State")[rows])))
            message = f"{fits}, and none takes a job while its state is {states}. It waits for the node to allow that."
            return "unavailable", f"Every slot that fits is in the state {states}", message
        # Free slots that would take it if they were new.
        near = (matches >> supply.free_count) & supply.free
        if not near:
            return "busy", "Every slot that fits is busy", f"{fits}, and none is free. It waits for one to free up."
        if not near & ~supply.retiring:
            message = f"{fits}, but the free ones are on pilots that are retiring. It waits for a new pilot."
            return "retiring", "The free slots that fit are retiring", message
        causes = self.explain(self.gaps(shape, near & ~supply.retiring, 1)[0], shape, "free slot that accepts it")
        message = f"{'. '.join(words.cause for words in causes)}. {fits} when they are empty and new, so it waits."
        lacking = {"gpus": "GPUs", "cpus": "cores", "lifetime": "time"}.get(causes[0].reason, causes[0].reason)
        if block := next((words for words in causes if words.reason == "blocked"), None):
            return block.reason, block.headline, f"{block.cause}. {fits}, and waits for the block to end."
        if causes[0].reason in ("policy", "requirements"):
            return causes[0].reason, f"For now: {causes[0].headline}", message
        return causes[0].reason, f"Waits for a slot with enough {lacking} free", message


def remedy_of(words: list[Words]) -> str:
    return listed(list(dict.fromkeys(part.remedy for part in words)), most=6)


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]
