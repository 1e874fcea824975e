"""Every route of the URL conf, and an address for it that names objects which exist."""

import contextlib
import re

from django.contrib.admindocs.views import simplify_regex
from django.db import transaction
from django.urls import URLResolver, get_resolver

WRITES = ("post", "put", "patch", "delete")


def all_routes(patterns=None, prefix=""):
    """Each as its template, such as /sites/<pk>/, and its view."""
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        template = prefix + simplify_regex(str(pattern.pattern)).removeprefix("/")
        if isinstance(pattern, URLResolver):
            yield from all_routes(pattern.url_patterns, template)
        else:
            yield "/" + re.sub(r"<\w+:", "<", template), pattern.callback


def address(template, ids):
    """`ids` holds an id for each word that comes before one in a path."""
    template = template.replace("<channel>/<file>", f"{ids['channel']}/condor")
    template = template.replace("rollback/<number>", "rollback/1")
    template = re.sub(r"(pulling|pilots)/tokens/<\w+>", lambda found: f"{found[1]}/tokens/{ids[found[1]]}", template)
    return re.sub(r"([\w-]+)/[<{]\w+[>}]", lambda found: f"{found[1]}/{ids[found[1]]}", template)


def api_writes(view):
    if not hasattr(view, "cls"):
        return []
    return [method for method in WRITES if method in getattr(view, "actions", dir(view.cls))]


@contextlib.contextmanager
def undone():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)
