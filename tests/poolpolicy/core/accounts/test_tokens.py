"""API tokens."""

import pytest
from django.utils import timezone

from poolpolicy.core.accounts.models import Token
from poolpolicy.core.accounts.tokens import issue_token
from poolpolicy.core.accounts.users import update_user
from poolpolicy.core.audit.models import Entry


def call(client, secret, method="GET"):
    return client.generic(method, "/api/v1/audit/", headers={"Authorization": f"Bearer {secret}"})


@pytest.fixture
def secret(viewer):
    return issue_token(actor=viewer, user=viewer, name="script")


def test_without_a_token_the_api_answers_401_in_json(client, db):
    response = client.get("/api/v1/audit/", headers={"Accept": "text/html,*/*"})

    assert (response.status_code, response["WWW-Authenticate"]) == (401, "Bearer")
    assert "detail" in response.json()


def test_a_token_works_and_is_stored_nowhere(client, secret):
    assert call(client, secret).status_code == 200
    assert Token.objects.get().last_used is not None
    assert secret not in str([*Token.objects.values(), *Entry.objects.values()])


@pytest.mark.parametrize(("sent", "cause"), [("pp_0", "unknown"), ("é", "unknown"), ("", "Bearer TOKEN")])
def test_a_bad_token_is_refused_with_its_cause(client, db, sent, cause):
    response = call(client, sent)

    assert response.status_code == 401
    assert cause in response.json()["detail"]


def test_an_expired_token_is_refused(client, secret):
    Token.objects.update(expires=timezone.now())

    assert "expired on" in call(client, secret).json()["detail"]


def test_a_deactivated_users_token_is_refused(client, admin, viewer, secret):
    update_user(actor=admin, user=viewer, active=False)

    assert call(client, secret).status_code == 401


def test_a_read_only_token_cannot_write_even_for_an_admin(client, admin):
    secret = issue_token(actor=admin, user=admin, name="monitor", read_only=True)

    assert call(client, secret).status_code == 200
    assert "read-only" in call(client, secret, "POST").json()["detail"]


def test_only_its_owner_or_an_admin_revokes_a_token(client, secret, admin, coordinator):
    revoke = f"/account/tokens/{Token.objects.get().pk}/revoke/"
    client.force_login(coordinator)
    assert client.post(revoke).status_code == 403
    client.force_login(admin)
    client.post(revoke)

    assert call(client, secret).status_code == 401
    assert str(Entry.objects.first()) == "admin: delete token viewer/script"


@pytest.mark.parametrize("days", [0, 10**30])
def test_an_impossible_lifetime_gets_a_message(client, viewer, days):
    client.force_login(viewer)

    assert "from 1 to 3650 days" in client.post("/account/", {"name": "script", "days": days}).text
    assert not Token.objects.exists()
