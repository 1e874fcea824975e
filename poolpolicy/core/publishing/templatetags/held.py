"""The banner that every page shows while something is held back."""

from django import template

from poolpolicy.core.publishing import holds
from poolpolicy.core.publishing.progress import is_held_back

register = template.Library()


@register.inclusion_tag("policy/held_banner.html")
def held_banner() -> dict[str, bool]:
    return {"restored": holds.awaits_comparison(), "trials": not is_held_back() and holds.has_trials()}
