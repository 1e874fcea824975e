"""What the nodes' own START means for one user, at each site."""

from jobs.matching.causes import Cause, cause_of, is_own_limit, rule_of
from jobs.matching.matches import Matches
from jobs.why_idle.figures import quoted
from poolpolicy.core.condor.matching.clauses import Refusal
from poolpolicy.core.units import count
from sites.rules.rule import Answer, Standing

_IDENTITY = frozenset(["owner", "user"])


def own_start_standings(matches: Matches) -> dict[str, Standing]:
    """`matches` are those of one plain job of the user's."""
    supply, reach = matches.supply, matches.shapes.reach
    refusals = sorted(
        filter(_is_of_own_start, matches.lasting_refusals(0)),
        key=lambda each: not reach.of(each.clause.text) & _IDENTITY,
    )
    standings = {}
    for site, positions in supply.sites.items():
        slots, refused = positions & supply.potential, 0
        for refusal in (here := [each for each in refusals if each.slots & ~each.unknown & slots]):
            refused |= refusal.slots & slots
        if here:
            text = here[0].clause.text
            # Another job of the user's may pass a clause that reads more of it.
            reads_more = any(name not in supply.ads for name in reach.of(text) - _IDENTITY)
            whom = "this user's plain jobs" if reads_more else "this user"
            where = "" if refused == slots else f" on {refused.bit_count():,} of {count(slots.bit_count(), 'slot')}"
            answer = Answer.YES if where else Answer.SOME_JOBS if reads_more else Answer.NO
            standings[site] = Standing(answer, f"The nodes' own START refuses {whom}{where}, by `{quoted(text)}`.")
    return standings


def _is_of_own_start(refusal: Refusal) -> bool:
    clause = refusal.clause
    is_another_kind = refusal.of_job or clause.trouble or rule_of(clause) or is_own_limit(clause, False)
    return not is_another_kind and cause_of(clause, False) == Cause.POLICY
