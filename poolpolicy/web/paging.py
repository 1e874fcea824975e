"""Long tables, a page at a time."""

from typing import Any

from django.core.paginator import Page, Paginator
from django.http import HttpRequest


def page_of(request: HttpRequest, rows: Any, size: int = 100) -> Page:
    return Paginator(rows, size).get_page(request.GET.get("page"))
