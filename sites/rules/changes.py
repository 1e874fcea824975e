"""The difference between two policies of a site, in words."""

from sites.layouts.changes import layout_changes
from sites.policy.site import SitePolicy
from sites.rules.kinds import ACCESS_KINDS, KINDS


def site_changes(old: SitePolicy | None, new: SitePolicy) -> list[str]:
    if new.released:
        return ["The site is released: its file has no layout, and lets every job in."]
    words = ["The site comes under policy again."] * old.released if old else ["The site gets its first file."]
    old = old or SitePolicy(new.key, new.name, hosts=new.hosts)
    if old.name != new.name:
        words.append(f"The name changes from {old.name} to {new.name}. Pilots that advertise either get this policy.")
    words += [sentence for kind in ACCESS_KINDS for sentence in kind.changes(old, new)]
    words += layout_changes(old.layout, new.layout)
    words += [sentence for kind in KINDS if kind.guards_layout for sentence in kind.changes(old, new)]
    if old.hosts != new.hosts:
        words.append(f"The host patterns change to {', '.join(new.hosts) or 'none'}.")
    return words
