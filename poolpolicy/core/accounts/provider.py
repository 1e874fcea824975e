"""The OpenID Connect provider, as the environment describes it."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from django.core.exceptions import ImproperlyConfigured

from poolpolicy.core.environment import Setting

_PREFIX = "POOLPOLICY_OIDC_"
_ISSUER = re.compile(r"(https://([\w.-]+|\[[0-9a-f:]+\])|http://127\.0\.0\.1)(:[0-9]{1,5})?(/\S*)?", re.IGNORECASE)
_ROLES_HIGHEST_FIRST = ("admin", "coordinator", "viewer", "user")
_DEFAULTS = {"SCOPES": "profile email", "NAME_CLAIM": "preferred_username", "GROUPS_CLAIM": "groups"}
_MEANINGS = {
    "ISSUER": "The provider's `https://` address. With the next two, it turns on [single sign-on](access.md)",
    "CLIENT_ID": "The name under which the provider knows this server",
    "CLIENT_SECRET": "The secret that goes with it",
    **{f"{role.upper()}_GROUPS": f"The provider's groups that give the role {role}" for role in _ROLES_HIGHEST_FIRST},
    "SCOPES": "Asked for beside `openid`",
    "NAME_CLAIM": "The claim that names a new account",
    "GROUPS_CLAIM": "The claim that lists a person's groups",
    "POOL_USER_CLAIM": "The claim that gives a person's HTCondor user",
}
SIGN_ON_SETTINGS = {
    _PREFIX + name: Setting(f"`{_DEFAULTS[name]}`" if name in _DEFAULTS else "None", meaning)
    for name, meaning in _MEANINGS.items()
}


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
    if unknown := values.keys() - _MEANINGS.keys():
        raise ImproperlyConfigured(f"{_PREFIX}{min(unknown)} is not a setting. `poolpolicy reference` lists them.")
    values = _DEFAULTS | values
    provider = Provider(
        issuer=values["ISSUER"].removesuffix("/.well-known/openid-configuration"),
        client_id=values["CLIENT_ID"],
        client_secret=values["CLIENT_SECRET"],
        scopes=" ".join(dict.fromkeys(["openid", *values["SCOPES"].replace(",", " ").split()])),
        name_claim=values["NAME_CLAIM"],
        groups_claim=values["GROUPS_CLAIM"],
        pool_user_claim=values.get("POOL_USER_CLAIM", ""),
        groups_of_role={role: _names(values.get(f"{role.upper()}_GROUPS", "")) for role in _ROLES_HIGHEST_FIRST},
    )
    if not any(provider.groups_of_role.values()):
        raise ImproperlyConfigured(
            f"No group has a role, so single sign-on would admit nobody. Set {_PREFIX}ADMIN_GROUPS, "
            f"{_PREFIX}COORDINATOR_GROUPS, {_PREFIX}VIEWER_GROUPS or {_PREFIX}USER_GROUPS."
        )
    return provider


def _names(text: str) -> frozenset[str]:
    """Split at commas alone, since a group's name may hold spaces."""
    return frozenset(name.strip() for name in text.split(",")) - {""}
