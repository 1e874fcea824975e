"""Every route with every role. A new route is closed to strangers and viewers unless it is listed here."""

import re
from itertools import product

import pytest
from django.apps import apps
from django.db import connection, reset_queries
from django.test import Client
from django.test.utils import CaptureQueriesContext

from poolpolicy.core.accounts.models import User
from poolpolicy.core.accounts.tokens import issue_token
from tests.poolpolicy.core.web.routes import address, all_routes, api_writes, undone

PUBLIC = {"/sign-in/", "/sign-out/", "/sign-on/", "/sign-on/return/", "/pull/poolpolicy-pull"}
OWN_ACCOUNT = {"/account/", "/api/v1/tokens/"}
# Each account finds only its own objects there.
OF_OTHERS = {"/api/v1/tokens/<pk>/"}
ONLY_ASK = {"/api/v1/changes/preview/", "/api/v1/qos/check/"}
ADMINS_READ = re.compile(r".*/(accounts|remits|webhooks)/")
ADMINS_WRITE = re.compile(r"/accounts/|.*/(remits|targets|pull-tokens|tokens|pulling)/|/policy/pilots/|.*/held/resume/")

FIELDS = {"name": "new", "username": "new", "role": "viewer", "reason": "Why not", "machine": "n3", "minutes": 60}
FIELDS |= {"members": "carol", "mode": "open", "kind": "folder", "file": "condor", "path": "/srv/new", "revision": 1}
FORMS = [FIELDS, FIELDS | {"publish": "1"}, {"delete": "1"}]


def everything():
    # An export notes in a checkpoint how far the audit log had got.
    left_out = ("Session", "Snapshot", "Permission", "Checkpoint")
    kept = [model for model in apps.get_models() if model.__name__ not in left_out]
    return {model: [row | {"last_used": None} for row in model._base_manager.order_by("pk").values()] for model in kept}


def client_of(who, admin):
    if who == "read-only token":
        secret = issue_token(actor=admin, user=admin, name="reader", read_only=True)
        return Client(headers={"Authorization": f"Bearer {secret}"})
    client = Client()
    if who != "nobody":
        client.force_login(admin if who == "admin" else User.objects.create(username=who, role=who))
    return client


def may_read(who, template, view):
    if template in PUBLIC:
        return True
    if who == "nobody" or template.startswith("/pull/"):
        return False
    if who == "read-only token":
        return hasattr(view, "cls") and template != "/api/v1/docs/"
    return who == "admin" or not ADMINS_READ.match(template)


def may_write(who, template, view):
    if not may_read(who, template, view):
        return False
    if template in OWN_ACCOUNT | ONLY_ASK:
        return template in ONLY_ASK or who != "read-only token"
    return who == "admin" or (who == "coordinator" and not ADMINS_WRITE.match(template))


def is_refusal(response):
    return response.status_code in (401, 403) or response.get("Location", "").startswith("/sign-in/")


@pytest.mark.slow
@pytest.mark.parametrize("who", ["nobody", "read-only token", "viewer", "coordinator", "admin"])
def test_each_role_reads_and_changes_only_what_it_may(who, ids, admin):
    client, faults, changed = client_of(who, admin), [], set()
    before = everything()
    for template, view in all_routes():
        if template == "/sign-out/":
            continue
        path = address(template, ids)
        response = client.get(path)
        if response.status_code != 405 and is_refusal(response) == may_read(who, template, view):
            faults.append(f"GET {template}: {response.status_code}")
        assert "default-src 'self'" in response["Content-Security-Policy"]
        writes = [
            (method, {"data": "{}", "content_type": view.cls.parser_classes[0].media_type})
            for method in api_writes(view)
        ]
        for method, body in writes or [("post", {"data": form}) for form in FORMS]:
            reset_queries()
            with undone(), CaptureQueriesContext(connection) as queries:
                response = getattr(client, method)(path, **body)
                wrote = any(query["sql"].startswith(("INSERT", "UPDATE", "DELETE")) for query in queries)
                if wrote and everything() != before:
                    changed.add(template)
                if not may_write(who, template, view):
                    if (
                        writes
                        and not is_refusal(response)
                        and (template, response.status_code) not in product(OF_OTHERS, [404])
                    ):
                        faults.append(f"{method} {template}: {response.status_code}")
                    if template in changed:
                        faults.append(f"{method} {template} changed something")
                elif is_refusal(response):
                    faults.append(f"{method} {template} was refused")

    assert faults == []
    assert everything() == before, "reading changed something"
    if who == "admin":
        # The same requests do change things for someone who may.
        assert {"/sites/<pk>/discard/", "/policy/groups/new/", "/accounts/<pk>/", "/api/v1/qos/<pk>/"} <= changed


def test_no_write_is_taken_from_a_session_without_its_csrf_token(ids, admin):
    client = Client(enforce_csrf_checks=True)
    client.force_login(admin)

    answers = {
        template: client.post(address(template, ids), {}, "application/json").status_code
        for template, _ in all_routes()
    }

    assert {template: status for template, status in answers.items() if status not in (403, 415)} == {
        "/pull/<channel>/<file>": 405
    }
