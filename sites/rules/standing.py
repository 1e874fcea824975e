"""Whether one user may run at a site, and why."""

from poolpolicy.core.units import listed
from sites.policy.site import SitePolicy
from sites.rules.kinds import KINDS
from sites.rules.rule import Answer, Standing


def standing(policy: SitePolicy, user: str, pause: str = "", own_start: Standing | None = None) -> Standing:
    """`pause` is the sentence of a pause or a ban, if any."""
    of_all = [Standing(Answer.PAUSED, pause)] * bool(pause) + ([own_start] if own_start else [])
    alike: dict[Standing, list[str]] = {}
    for name, variant in policy.by_class.items():
        found = [each for kind in KINDS for each in kind.standing(variant, user)]
        alike.setdefault(_strictest(found + of_all), []).append(name)
    if len(alike) == 1:
        return next(iter(alike))
    answers = sorted({each.answer for each in alike}, key=list(Answer).index)
    reasons = (
        f"{'On other nodes' if '' in names else f'In class {listed(names)}'}: {each.why}"
        for each, names in sorted(alike.items(), key=lambda item: "" in item[1])
    )
    is_mixed = len(answers) > 1 and answers[-1] == Answer.YES
    return Standing(Answer.SOME_NODES if is_mixed else answers[-1], " ".join(reasons))


def _strictest(found: list[Standing]) -> Standing:
    answer = min((each.answer for each in found), key=list(Answer).index, default=Answer.YES)
    reasons = [each.why for each in found if answer != Answer.NO or each.answer == answer]
    return Standing(answer, " ".join(["No rule keeps the user out."] * (answer == Answer.YES) + reasons))
