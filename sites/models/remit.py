"""The sites that a coordinator is limited to, and the accounts that may only block."""

from collections.abc import Iterable
from typing import Any

from django.apps import apps
from django.core.exceptions import PermissionDenied
from django.db import models

from poolpolicy.core.accounts.access import require
from poolpolicy.core.accounts.models import Role, User
from poolpolicy.core.memo import remembered
from poolpolicy.core.publishing.drafts import Draft
from sites.models.shared import Shared, Sharing


class Remit(Draft):
    """A coordinator without one has every site. An empty one is no site, so removing the last opens nothing."""

    noun = "remit"
    data_fields = ("user", "site_keys", "blocks_only")

    user = models.OneToOneField(User, models.CASCADE)
    site_keys = models.JSONField(default=list, blank=True)
    blocks_only = models.BooleanField(
        "on call: may block and lift, and change nothing else",
        default=False,
        help_text="It holds for a viewer too. With no site ticked, it covers the whole pool.",
    )

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"of {self.user}"

    @property
    def sites(self) -> list[Any]:
        return list(apps.get_model("supply", "Site").objects.filter(key__in=self.site_keys))

    def as_data(self) -> dict[str, Any]:
        user = str(self.user) if self.user_id else None
        return {"user": user, "sites": [site.name for site in self.sites], "blocks_only": self.blocks_only}

    def authorize(self, actor: User) -> None:
        require(actor, Role.ADMIN)


def remit_of(actor: User) -> frozenset[str] | None:
    """The keys of the actor's sites, or None for all."""
    return None if actor.is_admin else _site_keys(actor.pk)


@remembered
def _site_keys(user: int | None) -> frozenset[str] | None:
    keys = Remit.objects.filter(user=user).values_list("site_keys", flat=True).first()
    return None if keys is None else frozenset(keys)


def require_sites(actor: User, sites: Iterable[Any]) -> None:
    require(actor, Role.COORDINATOR)
    if (keys := remit_of(actor)) is not None and (other := next((s for s in sites if s.key not in keys), None)):
        raise PermissionDenied(f"This reaches site {other}, and {actor} is limited to other sites. Ask an admin.")


def require_published_users(actor: User, shared: Shared) -> None:
    """Refuses unless the actor may edit everything whose published policy has the tier or group."""
    if remit_of(actor) is not None:
        users = (sharing := Sharing()).users_of(shared)
        require_sites(actor, [user.site for user in (*users, *sharing.windows_using(shared)) if user.site])
        if not all(user.site for user in users):
            require_whole_pool(actor)


def require_some_blocking(actor: User) -> None:
    require(actor, Role.VIEWER if actor.blocks_only else Role.COORDINATOR)


def require_blocking(actor: User, site: Any) -> None:
    """`site` is None for a block that can reach any site."""
    if actor.is_admin or not actor.blocks_only:
        return require_sites(actor, [site]) if site else require_whole_pool(actor)
    require(actor, Role.VIEWER)
    if (keys := remit_of(actor)) and (site is None or site.key not in keys):
        raise PermissionDenied(f"{actor} may block only at some sites, and this reaches another. Ask an admin.")


def require_whole_pool(actor: User) -> None:
    require(actor, Role.COORDINATOR)
    if remit_of(actor) is not None:
        raise PermissionDenied(f"This can reach any site, and {actor} is limited to some. Ask an admin.")
