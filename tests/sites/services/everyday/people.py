"""Clients for several people, and what is published, in short."""

from rest_framework.test import APIClient

from poolpolicy.core.accounts.models import User
from sites.models.published_policies import published_of
from tests.stored import add, change, publish, read


def person(name, role="coordinator"):
    client = APIClient()
    client.default_format = "json"
    client.force_authenticate(User.objects.get_or_create(username=name, role=role)[0])
    return client


def post(api, route, **fields):
    return api.post(f"/api/v1/{route}/", fields)


def published_site(api, name, **fields):
    publish(api, site := add(api, "sites", name=name, **fields))
    return site | {"route": f"sites/{site['id']}"}


def new(api, kind, /, **fields):
    return f"{kind}/{add(api, kind, **fields)['id']}"


def previewed_and_published(api, route, **edit):
    change(api, route, **edit)
    return add(api, f"{route}/publish", reason="test", digest=read(api, f"{route}/preview")["digest"])


def in_force(site):
    return published_of(site["key"]).policy


def allowed(site):
    return list(in_force(site).allowed_users.members)
