"""Checking the addresses that the settings take from the environment."""

import re

from django.core.exceptions import ImproperlyConfigured

_ORIGIN = re.compile(r"https://([a-z0-9.-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?")


def https_origin(variable: str, text: str) -> str:
    """The address as a browser sends it in Origin, or nothing if none is set."""
    origin = text.strip().lower().removesuffix("/").removesuffix(":443")
    if origin and not _ORIGIN.fullmatch(origin):
        raise ImproperlyConfigured(
            f"{variable} must be an HTTPS address with no path, such as https://policy.example.org. "
            "Unset it to serve plain HTTP on this machine alone."
        )
    return origin
