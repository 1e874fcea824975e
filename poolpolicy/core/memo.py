"""Caches that end with the object that they are about. A cache of the module's would keep old snapshots alive."""

import weakref
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


def kept_with_first_argument(maxsize: int) -> Callable[[F], F]:
    """A result must not refer to that argument, or the two would wait for the garbage collector."""

    def decorate(function: F) -> F:
        name = f"_memo_of_{function.__name__}"

        @wraps(function)
        def cached(owner: Any, *args: Any, **kwargs: Any) -> Any:
            if name not in vars(owner):
                weak = weakref.ref(owner)
                vars(owner)[name] = lru_cache(maxsize)(lambda *given, **named: function(weak(), *given, **named))
            return vars(owner)[name](*args, **kwargs)

        return cast(F, cached)

    return decorate
