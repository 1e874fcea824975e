"""The OpenID Connect provider, as the environment describes it."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from django.core.exceptions import ImproperlyConfigured

_PREFIX = "POOLPOLICY_OIDC_"
_ISSUER = re.compile(r"(https://([\w.-]+|\[[0-9a-f:]+\])|http://127\.0\.0\.1)(:[0-9]{1,5})?(/\S*)?", re.IGNORECASE)
_ROLES_HIGHEST_FIRST = ("admin", "coordinator", "viewer", "user")


@dataclass(frozen=True)
class Provider:
    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    scopes: str
    name_claim: str
    groups_claim: str
    groups_of_role: Mapping[str, frozenset[str]]
    # The claim with a person's HTCondor user name. It has no default, since people can often edit the usual ones.
    pool_user_claim: str = ""

    def role_of(self, groups: Collection[str]) -> str | None:
        return next((role for role in _ROLES_HIGHEST_FIRST if not self.groups_of_role[role].isdisjoint(groups)), None)


def provider_from(environment: Mapping[str, str]) -> Provider | None:
    values = {
        name.removeprefix(_PREFIX): text.strip()
        for name, text in environment.items()
        if name.startswith(_PREFIX) and text.strip()
    }
    if not values:
        return None
    if missing := [_PREFIX + name for name in ("ISSUER", "CLIENT_ID", "CLIENT_SECRET") if name not in values]:
        raise ImproperlyConfigured(f"Single sign-on is half set up. Set {' and '.join(missing)} too.")
    if not _ISSUER.fullmatch(values["ISSUER"]):
        raise ImproperlyConfigured(
            f"{_PREFIX}ISSUER must start with https:// and a host name, since the client secret is sent there."
        )
    scopes = values.pop("SCOPES", "profile email").replace(",", " ").split()
    provider = Provider(
        issuer=values.pop("ISSUER").removesuffix("/.well-known/openid-configuration"),
        client_id=values.pop("CLIENT_ID"),
        client_secret=values.pop("CLIENT_SECRET"),
        scopes=" ".join(dict.fromkeys(["openid", *scopes])),
        name_claim=values.pop("NAME_CLAIM", "preferred_username"),
        groups_claim=values.pop("GROUPS_CLAIM", "groups"),
        pool_user_claim=values.pop("POOL_USER_CLAIM", ""),
        groups_of_role={role: _names(values.pop(f"{role.upper()}_GROUPS", "")) for role in _ROLES_HIGHEST_FIRST},
    )
    if values:
        raise ImproperlyConfigured(f"{_PREFIX}{min(values)} is not a setting. docs/access.md lists them.")
    if not any(provider.groups_of_role.values()):
        raise ImproperlyConfigured(
            f"No group has a role, so single sign-on would admit nobody. Set {_PREFIX}ADMIN_GROUPS, "
            f"{_PREFIX}COORDINATOR_GROUPS, {_PREFIX}VIEWER_GROUPS or {_PREFIX}USER_GROUPS."
        )
    return provider


def _names(text: str) -> frozenset[str]:
    """Split at commas alone, since a group's name may hold spaces."""
    return frozenset(name.strip() for name in text.split(",")) - {""}
