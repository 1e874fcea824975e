"""The pool's age and problems, for the banner on every page."""

from typing import Any

from django.http import HttpRequest
from django.utils.functional import SimpleLazyObject

from poolpolicy.core.pool.status import current_status


def pool_status(request: HttpRequest) -> dict[str, Any]:
    return {"pool_status": SimpleLazyObject(current_status)}
