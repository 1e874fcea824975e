"""What the page frame needs: the navigation, and the mode that the server runs in."""

from typing import Any

from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse

# The name of each section's first page, by its title.
NAVIGATION = {title: title.lower() for title in ("Overview", "Sites", "Slots", "Jobs", "Capacity", "Usage")}
NAVIGATION |= {"Policy": "tiers", "Audit": "audit"}
OF_A_USER = {"Home": "overview", "Jobs": "jobs", "Usage": "usage"}


def product(request: HttpRequest) -> dict[str, Any]:
    pages = NAVIGATION if getattr(getattr(request, "user", None), "is_viewer", False) else OF_A_USER
    return {
        "demo": settings.DEMO,
        "read_only": settings.READ_ONLY,
        "navigation": [
            (title, path, request.path == path if path == "/" else request.path.startswith(path))
            for title, path in zip(pages, map(reverse, pages.values()), strict=True)
        ],
    }
