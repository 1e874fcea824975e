"""Caches that end with the object that they are about. A cache of the module's would keep old snapshots alive."""

import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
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


_remembered: ContextVar[dict[Any, Any] | None] = ContextVar("remembered", default=None)


@contextmanager
def while_unchanged() -> Iterator[None]:
    """Within this, the caller writes nothing, so each `remembered` reading of the database is made once."""
    token = _remembered.set({})
    try:
        yield
    finally:
        _remembered.reset(token)


def remembered(function: F) -> F:
    @wraps(function)
    def cached(*args: Any, **kwargs: Any) -> Any:
        if (known := _remembered.get()) is None:
            return function(*args, **kwargs)
        if (key := (function, args, *kwargs.items())) not in known:
            known[key] = function(*args, **kwargs)
        return known[key]

    return cast(F, cached)


def remember(function: Any, results: Mapping[tuple[Any, ...], Any]) -> None:
    """Tells a `remembered` function its results for these arguments, which were read together."""
    if (known := _remembered.get()) is not None:
        known.update({(function.__wrapped__, args): result for args, result in results.items()})
