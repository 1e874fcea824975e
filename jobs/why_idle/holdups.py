"""What holds back a job apart from its match: its own restarts, a limit, or only the negotiator."""

from __future__ import annotations

import math

from jobs.matching.history import in_restart_loop, starts
from jobs.why_idle.charges import Charges
from jobs.why_idle.figures import quoted, shortened
from jobs.why_idle.negotiation import Negotiation, submitter
from jobs.why_idle.outcome import Reason
from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.units import count, listed

# A reason, a headline and a sentence.
Holdup = tuple[Reason, str, str]
_UNSEEN = {"accounting": "group quotas and user ceilings", "schedds": "its schedd's limits"}


class Holdups:
    def __init__(self, shapes: AdTable, negotiation: Negotiation, charges: Charges) -> None:
        self._jobs, self._negotiation, self._charges = shapes, negotiation, charges
        self._looping, self._starts = in_restart_loop(shapes), starts(shapes)

    def known(self, shape: int) -> Holdup | None:
        """Returns what would hold the job back even with a slot to hand."""
        found = [(limit.reason, limit.headline, limit.sentence) for limit in self._charges.reached(shape)]
        if self._looping[shape]:
            # A cool-down says when it runs next, and is the reason. The loop is why it has one.
            found.insert(sum(reason == Reason.COOL_DOWN for reason, _, _ in found), self._restart_loop(shape))
        return (*found[0][:2], " ".join(sentence for _, _, sentence in found)) if found else None

    def negotiator(self, shape: int, rejection: str) -> Holdup:
        if "submitter limit" in rejection.lower():
            sentence = (
                f"The negotiator last said: {rejection}. Its user has had a fair share for now.{self._rank(shape)}"
            )
            return Reason.FAIR_SHARE, f"Held up by the negotiator: {rejection}", sentence
        sentence = f"It waits for the negotiator, which serves users by fair share.{self._rank(shape)}"
        group, not_given = self._string("AccountingGroup", shape), self._negotiation.not_given
        if group and "accounting" in not_given:
            name = self._string("AcctGroup", shape) or group.rpartition(".")[0] or group
            said = f", which is what the negotiator's “{rejection}” would mean" if "no match" in rejection else ""
            sentence += f" Its group, {name}, may be at its quota{said}."
        for quota in self._negotiation.accounting.quotas_of(group)[:1]:
            sentence += (
                f" Group {quota.group} uses {count(quota.used, 'core')} of its quota of {math.floor(quota.cores):,}."
            )
        if limits := self._string("ConcurrencyLimits", shape):
            sentence += f" Its concurrency limits ({limits}) also apply."
        if not_given:
            options = listed([f"`--{option}`" for option in not_given])
            sentence += (
                f" Without {options}, nothing is known of {', or of '.join(map(_UNSEEN.__getitem__, not_given))}."
            )
        return Reason.NEGOTIATOR, "Waits for the negotiator", sentence

    def _rank(self, shape: int) -> str:
        name = submitter(self._string("User", shape), self._string("AccountingGroup", shape))
        if name not in (ranked := self._negotiation.accounting.ranked):
            return ""
        place, user = ranked[name]
        return f" {name} is number {place:,} of {len(ranked):,} (priority {user.priority:,.1f})."

    def _restart_loop(self, shape: int) -> Holdup:
        jobs, times = self._jobs, f"{self._starts[shape]:,.0f} times"
        code, signal = jobs.numbers("ExitCode")[shape], jobs.numbers("ExitSignal")[shape]
        if jobs.numbers("ExitBySignal")[shape] == 1:
            ending = f"was last killed by signal {signal:.0f}" if signal > 0 else "was last killed by a signal"
        elif math.isfinite(code):
            ending = f"last ended with exit code {code:.0f}"
        else:
            said = f" The last time: {why.rstrip('.')}." if (why := self._string("VacateReason", shape)) else ""
            ran = (
                "and never got as far as its program"
                if jobs.numbers("NumJobStarts")[shape] == 0
                else "and was cut off each time"
            )
            sentence = f"It has been started {times}, {ran}.{said} Its log, and its schedd's ShadowLog, say why."
            return Reason.RESTART_LOOP, "Starts and is cut off again and again", sentence
        rule = jobs.text("OnExitRemove", shape)
        again = f" `on_exit_remove` (`{quoted(rule)}`) puts it back in the queue." if rule and rule != "true" else ""
        sentence = f"It has started {times}, and {ending}.{again} Read its error output, and mend or remove the job."
        return Reason.RESTART_LOOP, "Starts and dies again and again", sentence

    def _string(self, name: str, shape: int) -> str:
        return shortened(self._jobs.strings(name)[shape].strip())
