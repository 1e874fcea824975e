"""Managing accounts."""

import pytest
from django.core.exceptions import PermissionDenied

from poolpolicy.core.accounts.access import require
from poolpolicy.core.accounts.models import Role, User
from poolpolicy.core.accounts.users import reset_password
from poolpolicy.core.audit.models import Entry
from poolpolicy.management.credentials import first_sign_in, new_token


def test_a_refusal_names_both_roles(viewer):
    with pytest.raises(PermissionDenied, match="needs the coordinator role, and viewer has the viewer role"):
        require(viewer, Role.COORDINATOR)


def test_a_coordinator_cannot_manage_accounts(client, coordinator, admin):
    client.force_login(coordinator)

    assert client.get("/accounts/").status_code == 403
    assert client.post("/accounts/", {"username": "new", "role": "admin"}).status_code == 403
    assert client.post(f"/accounts/{coordinator.pk}/", {"role": "admin"}).status_code == 403
    assert client.post(f"/accounts/{admin.pk}/password/").status_code == 403
    assert not Entry.objects.exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [({"role": "viewer"}, "last admin"), ({"active": "no"}, "last admin"), ({"role": "x"}, "not a valid choice")],
)
def test_the_last_admin_stays(client, admin, change, message):
    client.force_login(admin)

    assert message in client.post(f"/accounts/{admin.pk}/", change, follow=True).text
    assert User.objects.get().is_admin


@pytest.mark.parametrize(("name", "message"), [("ADMIN", "exists already"), ("a b", "Enter a valid username")])
def test_a_bad_user_name_gets_a_message(client, admin, name, message):
    client.force_login(admin)

    assert message in client.post("/accounts/", {"username": name, "role": "viewer"}).text
    assert User.objects.count() == 1


def test_changing_a_password_needs_the_old_one_and_a_sound_new_one(client, admin):
    old, new = reset_password(actor=admin, user=admin), "seven idle glideins"
    client.force_login(admin)

    def change(old, new, repeated):
        fields = {"old_password": old, "new_password": new, "repeated": repeated}
        return client.post("/account/", fields, follow=True).text

    assert "not your present password" in change("guess", new, new)
    assert "too short" in change(old, "x7", "x7")
    assert "differs" in change(old, new, "other")
    assert "Your password is changed" in change(old, new, new)
    assert User.objects.get().check_password(new)
    assert (Entry.objects.first().action, Entry.objects.first().changes) == ("change-password", {})


def test_the_first_run_does_not_promote_a_viewer_called_admin(db):
    new_token(username="admin", role="viewer")

    assert first_sign_in()[0] == "admin2"
    assert not User.objects.get(username="admin").is_admin
    assert first_sign_in() is None
