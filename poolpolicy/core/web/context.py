"""What the page frame needs: the navigation, and the mode that the server runs in."""

from typing import Any

from django.conf import settings
from django.http import HttpRequest

NAVIGATION = (
    ("Overview", "/"),
    ("Sites", "/sites/"),
    ("Slots", "/slots/"),
    ("Jobs", "/jobs/"),
    ("Capacity", "/capacity/"),
    ("Policy", "/policy/"),
    ("Audit", "/audit/"),
)


def product(request: HttpRequest) -> dict[str, Any]:
    return {
        "demo": settings.DEMO,
        "read_only": settings.READ_ONLY,
        "navigation": [
            (title, path, request.path == path if path == "/" else request.path.startswith(path))
            for title, path in NAVIGATION
        ],
    }
