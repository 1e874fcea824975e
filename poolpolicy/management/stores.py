"""Turns DATABASE_URL and REDIS_URL into settings. No message quotes them, since they hold passwords."""

import re
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import dj_database_url

from poolpolicy.core.environment import SettingError

APPLICATION_NAME = "poolpolicy"

_TLS_OPTIONS = ("ssl_cert_reqs", "ssl_check_hostname", "ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_VERIFIED = {"ssl_cert_reqs": "required", "ssl_check_hostname": "true"}


def postgresql_settings(url: str) -> dict[str, Any] | None:
    if not url:
        return None
    if not url.startswith(("postgres://", "postgresql://")):
        raise SettingError("DATABASE_URL must start with postgresql://. Unset it to use the embedded database.")
    try:
        database: dict[str, Any] = dict(dj_database_url.parse(url, conn_max_age=60, conn_health_checks=True))
    except ValueError:
        database = {}
    options = database.get("OPTIONS", {})
    # A slash in a password would make the rest of it the database's name.
    is_misread = "@" in url.partition("//")[2].partition("?")[0].partition("/")[2]
    if is_misread or (not database.get("NAME") and "service" not in options):
        raise SettingError(
            "DATABASE_URL is not of the form postgresql://user:password@host:port/name. "
            "In a password, write # as %23, / as %2F and ? as %3F."
        )
    # A pooler in transaction mode would lose a cursor on the server.
    return database | {
        "DISABLE_SERVER_SIDE_CURSORS": True,
        "OPTIONS": {"connect_timeout": 10, "application_name": APPLICATION_NAME} | options,
    }


def redis_address(url: str) -> str | None:
    """The address for Celery, which checks no certificate unless the address tells it to."""
    if not url:
        return None
    if not url.startswith(("redis://", "rediss://")):
        raise SettingError("REDIS_URL must start with redis:// or rediss://. Unset it to use the embedded queue.")
    try:
        address = urlsplit(url)
        well_formed = address.port != 0 and re.fullmatch(r"/?[0-9]*", address.path) and not address.fragment
    except ValueError:
        well_formed = False
    if not well_formed:
        raise SettingError(
            "REDIS_URL is not of the form redis://:password@host:port/number. "
            "In a password, write # as %23, / as %2F and ? as %3F."
        )
    # Protocol 2 is always spoken.
    options = dict(pair for pair in parse_qsl(address.query) if pair != ("protocol", "2"))
    if unread := [name for name in options if address.scheme == "redis" or name not in _TLS_OPTIONS]:
        advice = "Use rediss:// for TLS, or remove it" if unread[0] in _TLS_OPTIONS else "Remove it"
        named = f"the option {unread[0]}" if re.fullmatch(r"[a-z_]+", unread[0]) else "an option"
        raise SettingError(f"REDIS_URL has {named}, which would have no effect. {advice}.")
    if address.scheme == "redis":
        return url.partition("?")[0]
    for name, verified in _VERIFIED.items():
        if options.get(name, verified).lower().removeprefix("cert_") != verified:
            raise SettingError(
                f"REDIS_URL turns off the check of the certificate. Remove {name}; "
                "for an authority of your own, add ssl_ca_certs=FILE."
            )
    return address._replace(query=urlencode(options | _VERIFIED)).geturl()
