"""Access that has ended stays ended, and neither a slip nor a copy of the database grants any."""

import pytest
from django.conf import settings
from django.contrib.sessions.models import Session
from django.test import Client

from poolpolicy.core.accounts.models import Token, User
from poolpolicy.core.accounts.users import reset_password, update_user
from poolpolicy.management.credentials import first_sign_in, new_password, new_token
from poolpolicy.management.errors import CommandFailed


def works(secret):
    return Client().get("/api/v1/audit/", headers={"Authorization": f"Bearer {secret}"}).status_code == 200


def is_signed_in(client):
    return client.get("/account/").status_code == 200


def deactivate_and_reactivate(*, actor, user):
    for active in (False, True):
        update_user(actor=actor, user=user, active=active)


@pytest.mark.parametrize("event", [reset_password, deactivate_and_reactivate])
def test_old_tokens_and_sessions_end_for_good(client, admin, viewer, event):
    secret, another_accounts = (new_token(username=name, role=None) for name in ("viewer", "admin"))
    client.force_login(viewer)
    assert works(secret) and is_signed_in(client)

    event(actor=admin, user=viewer)

    assert not works(secret) and not is_signed_in(client)
    assert works(another_accounts) and works(new_token(username="viewer", role=None))


def test_tokens_left_on_a_deactivated_account_do_not_return_with_it(admin, viewer):
    secret = new_token(username="viewer", role=None)
    User.objects.filter(pk=viewer.pk).update(is_active=False)

    update_user(actor=admin, user=viewer, active=True)

    assert not works(secret)


def test_a_token_made_before_the_first_start_outlives_it(db):
    secret = new_token(username="admin", role=None)

    assert first_sign_in()[0] == "admin"
    assert works(secret)


@pytest.mark.parametrize("command", [new_token, new_password])
@pytest.mark.parametrize(
    ("name", "role", "cause"),
    [
        ("admn", None, "add --role"),
        ("admin", None, "add --role"),
        ("viewer", "admin", "has the viewer role"),
        ("Viewer", "admin", "exists already"),
    ],
)
def test_a_slip_on_the_command_line_makes_no_admin(viewer, command, name, role, cause):
    with pytest.raises(CommandFailed, match=cause):
        command(username=name, role=role)

    assert list(User.objects.values_list("username", "role")) == [("viewer", "viewer")]
    assert not Token.objects.exists()


def test_a_session_key_from_the_database_signs_nobody_in(client, admin):
    client.force_login(admin)
    reader = Client()
    reader.cookies[settings.SESSION_COOKIE_NAME] = Session.objects.get().session_key

    assert not is_signed_in(reader)
    assert is_signed_in(client)
    client.post("/sign-out/")
    assert not Session.objects.exists()
