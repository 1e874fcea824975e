"""Long tables, a page at a time."""

from collections.abc import Callable, Iterator
from typing import Any

from django.core.paginator import Page, Paginator
from django.http import HttpRequest


def page_of(request: HttpRequest, rows: Any, size: int = 100) -> Page:
    return Paginator(rows, size).get_page(request.GET.get("page"))


class LazyRows:
    """Row numbers that become objects only on the page that is shown."""

    def __init__(self, rows: Any, build: Callable[[Any], Any]) -> None:
        self._rows, self._build = rows, build

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, part: slice) -> list[Any]:
        return [self._build(row) for row in self._rows[part]]

    def __iter__(self) -> Iterator[Any]:
        return map(self._build, self._rows)
