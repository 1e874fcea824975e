"""Why a control is disabled, in the words that sending it would have got."""

from collections.abc import Callable
from typing import Any

from django import template
from django.core.exceptions import PermissionDenied

from poolpolicy.core.accounts.models import User
from sites.models.remit import require_blocking

register = template.Library()


@register.filter
def may_not_edit(user: User, draft: Any) -> str:
    return _refusal(lambda: draft.authorize(user))


@register.filter
def may_not_block(user: User, site: Any) -> str:
    return _refusal(lambda: require_blocking(user, site))


def _refusal(authorize: Callable[[], object]) -> str:
    try:
        authorize()
    except PermissionDenied as denial:
        return str(denial)
    return ""
