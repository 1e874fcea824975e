"""The sites that a coordinator is limited to."""

from collections.abc import Callable, Iterable
from typing import Any

from django.apps import apps
from django.core.exceptions import PermissionDenied
from django.db import models

from poolpolicy.core.accounts.access import require
from poolpolicy.core.accounts.models import Role, User
from poolpolicy.core.publishing.drafts import Draft
from sites.models.published_policies import all_published
from sites.policy.site import SitePolicy


class Remit(Draft):
    """A coordinator without one has every site. An empty one is no site, so removing the last opens nothing."""

    noun = "remit"
    data_fields = ("user", "site_keys")

    user = models.OneToOneField(User, models.CASCADE)
    site_keys = models.JSONField(default=list, blank=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"of {self.user}"

    @property
    def sites(self) -> list[Any]:
        return list(apps.get_model("supply", "Site").objects.filter(key__in=self.site_keys))

    def as_data(self) -> dict[str, Any]:
        return {"user": str(self.user) if self.user_id else None, "sites": [site.name for site in self.sites]}

    def authorize(self, actor: User) -> None:
        require(actor, Role.ADMIN)


def remit_of(actor: User) -> frozenset[str] | None:
    """The keys of the actor's sites, or None for all."""
    if actor.is_admin:
        return None
    keys = Remit.objects.filter(user=actor.pk).values_list("site_keys", flat=True).first()
    return None if keys is None else frozenset(keys)


def require_sites(actor: User, sites: Iterable[Any]) -> None:
    require(actor, Role.COORDINATOR)
    if (keys := remit_of(actor)) is not None and (other := next((s for s in sites if s.key not in keys), None)):
        raise PermissionDenied(f"This reaches site {other}, and {actor} is limited to other sites. Ask an admin.")


def require_published_sites(actor: User, uses: Callable[[SitePolicy], bool]) -> None:
    """Refuses unless the actor may edit each site whose published policy has the tier or group.

    Discarding such a site's draft would bring the tier or group back, with whatever has been changed in it.
    """
    if remit_of(actor) is not None:
        sites = list(apps.get_model("supply", "Site").objects.all())
        published = all_published(site.key for site in sites)
        require_sites(actor, [site for site in sites if site.key in published and uses(published[site.key].policy)])


def require_whole_pool(actor: User) -> None:
    require(actor, Role.COORDINATOR)
    if remit_of(actor) is not None:
        raise PermissionDenied(f"This can reach any site, and {actor} is limited to some. Ask an admin.")
