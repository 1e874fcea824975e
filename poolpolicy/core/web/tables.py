"""Long tables, sorted and exported by the server, since a browser holds only one page of them."""

from collections.abc import Callable, Iterable, Mapping
from operator import attrgetter
from typing import Any

import numpy as np
from django.http import HttpRequest, StreamingHttpResponse

from poolpolicy.core.web.csv_export import csv_response


def sorted_rows(request: HttpRequest, rows: Any, columns: Mapping[str, Callable[[], Any]]) -> Any:
    """By `?sort=name` or `?sort=-name`. Each column gives its values for all rows, of which `rows` are some."""
    order = request.GET.get("sort", "")
    if (column := columns.get(order.removeprefix("-"))) is None:
        return rows
    values = column()[rows]
    ranks = np.unique(np.char.lower(values.astype("U200")) if values.dtype == object else values, return_inverse=True)[
        1
    ]
    return rows[np.argsort(-ranks if order.startswith("-") else ranks, kind="stable")]


def wants_csv(request: HttpRequest) -> bool:
    return request.GET.get("export") == "csv"


def export(name: str, rows: Iterable[Any], fields: Iterable[str]) -> StreamingHttpResponse:
    """Each field is an attribute of the rows, or a dotted path of them."""
    header = list(fields)
    return csv_response(f"{name}.csv", header, map(attrgetter(*header), rows))
