"""What a coordinator should know about a policy that is valid, but may not do what they expect."""

from dataclasses import dataclass

import numpy as np

from poolpolicy.core.condor.classads import syntax
from poolpolicy.core.condor.classads.literals import number_of
from poolpolicy.core.units import count, listed
from sites.nodes.classes import classes_of, tests_of
from sites.nodes.slots import Slots
from sites.policy import stamps
from sites.policy.classes import layout_choices, slots_part
from sites.policy.identities import is_set_by_schedd
from sites.policy.names import MANY_USERS
from sites.policy.site import SitePolicy, TierPolicy
from sites.policy.who import EVERYONE, Who
from sites.render.pilots.forms import not_carried
from sites.rules.kinds import access_rules


@dataclass(frozen=True)
class OwnRank:
    site: str
    rank: str
    slots: int
    nodes: tuple[str, ...]


def tier_cautions(tier: TierPolicy, *, may_reserve: bool) -> list[str]:
    """`may_reserve` is whether the pool shows that its negotiator lets preferred jobs reserve busy slots."""
    cautions = _long_list("qualifying", tier.users)
    if tier.mode == "restricted" and tier.users.is_everyone and not is_set_by_schedd(tier.job_attribute):
        cautions.append(
            f"Tier {tier.name} rests on +{tier.job_attribute} alone, and anyone can set that in a submit file. "
            "To keep others out, also list the users who qualify."
        )
    if tier.mode == "preferred" and not may_reserve:
        cautions.append(
            f"Tier {tier.name} cannot be relied on until the pool shows that its negotiator has “Let preferred jobs "
            "reserve busy slots”. Turn that on under Policy, Pool, and deliver the negotiator and schedd files."
        )
    if tier.mode != "open" and tier.users.is_nobody:
        cautions.append(f"Nobody qualifies for tier {tier.name}.")
    return cautions


def site_cautions(site: SitePolicy, *, may_reserve: bool) -> list[str]:
    cautions = _of_one_class(site, may_reserve)
    for name, variant in site.by_class.items():
        cautions += [f"In class {name}: {text}" for text in _of_one_class(variant, may_reserve) if text not in cautions]
    for place, each in enumerate(site.classes):
        later = [
            other.name
            for other, layout in layout_choices(site)
            if other in site.classes[place:] and layout != slots_part(site.layout)
        ]
        if each.test.min_gpus and later:
            cautions.append(
                f"A node of class {each.name} that also fits class {listed(later)} takes the layout of that class, "
                f"since it does not know its GPUs while it reads its config. To avoid that, pick class {each.name} by "
                "hosts."
            )
    return cautions


def _of_one_class(site: SitePolicy, may_reserve: bool) -> list[str]:
    cautions = tier_cautions(site.tier, may_reserve=may_reserve)
    cautions += _long_list("allowed", site.allowed_users) + _long_list("denied", site.denied_users)
    if site.allowed_users.is_nobody:
        cautions.append("The list of allowed users is empty, so this site runs no job.")
    elif _lists_admit_nobody(site):
        cautions.append("Between them, the tier and the user lists admit nobody, so this site runs no job.")
    return cautions


def _lists_admit_nobody(site: SitePolicy) -> bool:
    required = [site.allowed_users, site.tier.users if site.tier.mode == "restricted" else EVERYONE]
    candidates = [name for users in required for name in users.members]
    return bool(candidates) and not any(
        all(users.may_hold(name) for users in required) and not site.denied_users.holds(name) for name in candidates
    )


def node_cautions(site: SitePolicy, slots: Slots) -> list[str]:
    rows = slots.of_site(site.name)
    rows = rows[~slots.dynamic[rows]]
    gpus = slots.amount("TotalSlotGPUs")[rows]
    if not len(rows):
        return ["The pool shows no node or pilot of this site just now, so nothing could be checked against them."]
    if slots.pilot[rows].any() and (left_out := not_carried(site)["pilots"]):
        return [f"Pilots do not get this: {sentence}" for sentence in left_out]
    # A class for nodes with GPUs shows that somebody knows of them.
    is_unasked = site.layout.kind == "keep" and not site.layout.hide_gpus and not site.gpu_jobs_only
    gpus = np.where(classes_of(tests_of(site), slots.ads.take(rows)) == "", gpus, 0)
    if is_unasked and gpus.any():
        nodes = count(len(set(slots.node[rows[gpus > 0]].tolist())), "node")
        return [
            f"This site offers {count(gpus.sum(), 'GPU')} that nobody asked for, on {nodes}: HTCondor enables any "
            "that it finds. Hide them, keep them for GPU jobs, or name them in a layout."
        ]
    return []


def preview_cautions(published: SitePolicy | None, slots: Slots) -> list[str]:
    if published is None or not (rules := access_rules(published)):
        return []
    rows = slots.of_site(published.name)
    if not (slots.pilot[rows] & ~slots.ads.has(rules[0].attribute)[rows]).any():
        return []
    return [
        "Some pilots here do not advertise our rules by name. If theirs come from a frontend's start_expr or an "
        "entry, the preview cannot take them out, and so may count too few jobs as gaining the site."
    ]


def ranks_that_could_evict(slots: Slots) -> list[OwnRank]:
    """Returns the slots that rank jobs, and that neither a tier of ours nor a long retirement time accounts for."""
    is_own = slots.ads.has(stamps.PREFERS) & (slots.amount(stamps.PREFERS) == 0)
    rank = slots.ads.column("Rank").rewritten(np.flatnonzero(is_own), _own_rank)
    varies = rank.map(lambda text: bool(text) and np.isnan(number_of(text)) and text != "undefined", bool)
    protected = (slots.ads.has(stamps.PREFERRED) & ~is_own) | (slots.amount("MaxJobRetirementTime") >= 365 * 24 * 3600)
    found: dict[tuple[str, str], list[int]] = {}
    for row in np.flatnonzero(varies & ~protected).tolist():
        found.setdefault((slots.site[row], rank.texts[rank.codes[row]]), []).append(row)
    return [
        OwnRank(site, text, len(rows), tuple(dict.fromkeys(slots.node[rows])))
        for (site, text), rows in sorted(found.items())
    ]


def _own_rank(rank: str) -> str:
    """Returns what our RANK falls back on in a class that prefers no job."""
    try:
        tree = syntax.unwrap(syntax.parse(rank))
    except syntax.ExpressionError:
        return rank
    is_ours = len(tree.children) == 3 and tree.children[0].text == f"MY.{stamps.PREFERS}"
    return syntax.unwrap(tree.children[2]).text if is_ours else rank


def _long_list(title: str, users: Who) -> list[str]:
    if len(users.members) <= MANY_USERS:
        return []
    return [
        f"The list of {title} users has {len(users.members):,} names. It is copied into every slot ad, "
        f"so lists above {MANY_USERS} load the collector."
    ]
