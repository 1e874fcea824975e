"""The difference between two policies of a site, in words."""

from dataclasses import replace

from poolpolicy.core.units import listed
from sites.layouts.changes import layout_changes
from sites.policy.site import SitePolicy, WindowPolicy
from sites.rules.kinds import ACCESS_KINDS, KINDS
from sites.rules.tier import TierRule, tier_in_words


def site_changes(old: SitePolicy | None, new: SitePolicy) -> list[str]:
    if new.released:
        return ["The site is released: its file has no layout, and lets every job in."]
    words = ["The site comes under policy again."] * old.released if old else ["The site gets its first file."]
    old = old or SitePolicy(new.key, new.name, hosts=new.hosts)
    if old.name != new.name:
        words.append(f"The name changes from {old.name} to {new.name}. Pilots that advertise either get this policy.")
    words += _rule_changes(old, new)
    if old.hosts != new.hosts:
        words.append(f"The host patterns change to {', '.join(new.hosts) or 'none'}.")
    return words + _class_changes(old, new) + window_changes(old, new)


def window_changes(old: SitePolicy, new: SitePolicy) -> list[str]:
    def title(window: WindowPolicy) -> str:
        return f"window {f'of class {window.node_class} ' * bool(window.node_class)}{window.span}"

    before, after = ({window.number: window for window in policy.windows} for policy in (old, new))
    words = [f"The {title(window)} is taken out." for number, window in before.items() if number not in after]
    for number, window in after.items():
        if (was := before.get(number)) is None:
            words.append(f"A {title(window)} gets tier {tier_in_words(window.tier)}.")
            continue
        if title(was) != title(window):
            words.append(f"The {title(was)} becomes the {title(window)}.")
        of_tier = TierRule().changes(*(replace(new, tier=each.tier) for each in (was, window)))
        words += [f"In the {title(window)}: {sentence}" for sentence in of_tier]
    return words


def _rule_changes(old: SitePolicy, new: SitePolicy) -> list[str]:
    words = [sentence for kind in ACCESS_KINDS for sentence in kind.changes(old, new)]
    words += layout_changes(old.layout, new.layout)
    return words + [sentence for kind in KINDS if kind.guards_layout for sentence in kind.changes(old, new)]


def _class_changes(old: SitePolicy, new: SitePolicy) -> list[str]:
    before, after = ({each.name: each for each in policy.classes} for policy in (old, new))
    words = [
        f"Class {name} is removed. Its nodes take the next class that fits, or the site's own policy."
        for name in before
        if name not in after
    ]
    if [name for name in before if name in after] != [name for name in after if name in before]:
        words.append(f"A node tries the classes in a new order: {', '.join(after)}.")
    of_site = _rule_changes(old, new)
    for name, each in after.items():
        if (was := before.get(name)) is None:
            words.append(f"Class {name} is added, for nodes with {each.test}.")
        elif was.test != each.test:
            words.append(f"Class {name} changes from nodes with {was.test} to those with {each.test}.")
        own = _rule_changes(old.by_class[name] if was else new, new.by_class[name])
        words += [f"In class {name}: {sentence}" for sentence in own if not was or sentence not in of_site]
        if was and (was.overridden, was.values) != (each.overridden, each.values) and set(own) <= set(of_site):
            words.append(f"Class {name} has other overrides: {', '.join(each.overridden) or 'none'}.")
        elif was and not set(of_site) <= set(own):
            words.append(f"Class {name} keeps its own {listed(list(each.overridden), most=99)}.")
    return words
