"""ClassAd expressions by which a node follows dates on its own clock."""

from collections.abc import Callable, Sequence

from sites.policy.classes import per_class
from sites.policy.site import SitePolicy, TierPolicy, WindowPolicy

# What a job that states no run time counts as, before a downtime.
UNSTATED_SECONDS = 24 * 3600


def is_during(window: WindowPolicy) -> str:
    starts, ends = window.on_nodes
    return f"time() >= {starts} && time() < {ends}"


def by_clock(policy: SitePolicy, expression_of: Callable[[TierPolicy], str]) -> str:
    """Returns an expression that at each time is `expression_of(the tier then)`, for the policy of one class."""
    expression = usual = expression_of(policy.tier)
    for window in reversed(policy.windows):
        if (other := expression_of(window.tier)) != usual:
            expression = f"ifThenElse({is_during(window)}, {other}, {expression})"
    return expression


def per_tier(policy: SitePolicy, expression_of: Callable[[TierPolicy], str]) -> str:
    """Returns the same for a whole site, in which each slot goes by its class."""
    return per_class(policy, lambda name: by_clock(policy.by_class[name], expression_of))


def first_stated(attributes: Sequence[tuple[str, int]], default: int | None, scope: str = "TARGET.") -> str:
    """Returns the first of these attributes that a job has, times the factor beside it."""
    figures = [f"({scope}{name} * {unit})" if unit > 1 else f"{scope}{name}" for name, unit in attributes]
    return f"({' ?: '.join([*figures, str(default)])})" if default else " ?: ".join(figures)
