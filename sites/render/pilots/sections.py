"""The parts of a form that covers many sites: which pilots each part is for, and what it gives them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sites.policy.places import Place, slot_is_at, twins_among
from sites.policy.site import SitePolicy
from sites.render.pilots import limits
from sites.render.pilots.expressions import advertised, rank_bonus
from sites.render.start import rule_attributes
from sites.rules.kinds import access_rules
from sites.rules.rule import Rule


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    place: Place
    rules: Sequence[Rule]
    attributes: dict[str, str]
    rank_bonus: str = ""
    # None for pilots whose name fits twins and is spelled like neither.
    policy: SitePolicy | None = None

    def comments(self, form: str) -> list[str]:
        return limits.comments(form, self.policy) if self.policy else []


def site_section(policy: SitePolicy, revision: int, place: Place) -> Section:
    title, attributes = f"Site {policy.name}, revision {revision}", advertised(policy, revision)
    return Section(policy.key, title, place, access_rules(policy), attributes, rank_bonus(policy), policy)


def sections_of(sites: Sequence[tuple[SitePolicy, int]], former_names: Mapping[str, Sequence[str]]) -> list[Section]:
    """Returns a section for each site, in name order, in which host patterns are tried. `former_names` is by key."""
    twins = twins_among(policy.name for policy, _ in sites)
    spelled = {name for names in twins for name in names}
    sections = []
    for policy, revision in sorted(sites, key=lambda site: site[0].name):
        own, former = (policy.name,), tuple(former_names.get(policy.key, ()))
        names, spellings = (former, own) if policy.name in spelled else (own + former, ())
        sections.append(site_section(policy, revision, Place(names, spellings, hosts=policy.hosts)))
    with_rules = {policy.name for policy, _ in sites if access_rules(policy)}
    return sections + [_undecided(number, names) for number, names in enumerate(twins) if with_rules & set(names)]


def guard_of_unplaced(sections: Sequence[Section], site_attributes: Sequence[str]) -> str:
    """A START clause for a pilot that had no name when it read the form. Empty if no host pattern leads to a rule.

    Such a pilot may advertise another host than the one that the form saw, and so turn out to lack its site's rules.
    """
    places = [section.place for section in sections if section.rules]
    if not (hosts := [glob for place in places for glob in place.hosts]):
        return ""
    names = [name for place in places for name in (*place.names, *place.spellings)]
    return f"!{slot_is_at(Place(names, hosts=hosts), site_attributes)}"


def _undecided(number: int, twins: Sequence[str]) -> Section:
    rule = Rule("Twin", "false", f"takes no job, since its site name could mean {' or '.join(twins)}")
    place = Place(twins[:1], except_spellings=twins)
    return Section(f"twins{number}", f"Other spellings of {' and '.join(twins)}", place, [rule], rule_attributes(rule))
