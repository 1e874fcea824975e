"""Whether one user may run at a site, and why."""

from sites.policy.site import SitePolicy
from sites.rules.kinds import KINDS
from sites.rules.rule import Answer, Standing


def standing(policy: SitePolicy, user: str, pause: str = "", own_start: Standing | None = None) -> Standing:
    """Returns the strictest answer of any rule. `pause` is the sentence of a pause or a ban, if any."""
    found = [Standing(Answer.PAUSED, pause)] if pause else []
    found += [each for kind in KINDS for each in kind.standing(policy, user)]
    found += [own_start] if own_start else []
    answer = min((each.answer for each in found), key=list(Answer).index, default=Answer.YES)
    reasons = [each.why for each in found if answer != Answer.NO or each.answer == answer]
    return Standing(answer, " ".join(["No rule keeps the user out."] * (answer == Answer.YES) + reasons))
