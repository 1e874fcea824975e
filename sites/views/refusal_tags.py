"""Why a control is disabled, in the words that sending it would have got."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from django import template
from django.core.exceptions import PermissionDenied, ValidationError
from django.urls import reverse

from poolpolicy.core.accounts.models import User
from sites.models.remit import require_blocking, require_whole_pool
from sites.services.blocks import site_of_machine

register = template.Library()


@register.filter
def may_not_edit(user: User, draft: Any) -> str:
    return _refusal(lambda: draft.authorize(user))


@register.filter
def may_not_block(user: User, site: Any) -> str:
    return _refusal(lambda: require_blocking(user, site))


@register.filter
def may_not_block_machines(user: User, machines: Iterable[str]) -> str:
    # Whoever may block anywhere is spared the search for each machine's site.
    for machine in machines if may_not_block(user, None) else ():
        with suppress(ValidationError):
            if why := may_not_block(user, site_of_machine(machine)):
                return why
    return ""


@register.filter
def may_not_reach_all(user: User) -> str:
    return _refusal(lambda: require_whole_pool(user))


@register.inclusion_tag("parts/guarded_link.html")
def guarded_link(label: str, why: str, page: str, *arguments: Any, **query: Any) -> dict[str, str]:
    """A link that looks like a button. With a reason in `why`, it is disabled."""
    given = {name: value for name, value in query.items() if value}
    return {"label": label, "why": why, "url": reverse(page, args=arguments, query=given)}


def _refusal(authorize: Callable[[], object]) -> str:
    try:
        authorize()
    except PermissionDenied as denial:
        return str(denial)
    return ""
