"""Single sign-on, against a provider that the test runs."""

from datetime import timedelta

import pytest
import requests
from django.core.exceptions import ImproperlyConfigured, ValidationError
from django.test import Client
from django.utils import timezone

from poolpolicy.core.accounts.models import User
from poolpolicy.core.accounts.provider import provider_from
from poolpolicy.core.accounts.tokens import issue_token
from poolpolicy.core.accounts.users import reset_password, update_user
from poolpolicy.core.audit.models import Entry
from tests.bench.sign_on_provider import CLIENT_ID, CLIENT_SECRET, Provider, new_key

ALICE = {"sub": "1", "preferred_username": "alice", "groups": ["pool ops"]}


def environment(issuer, **changes):
    values = {"ISSUER": issuer, "CLIENT_ID": CLIENT_ID, "CLIENT_SECRET": CLIENT_SECRET, "ADMIN_GROUPS": "root"}
    values |= {"COORDINATOR_GROUPS": "shifters, pool ops", "VIEWER_GROUPS": "members"} | changes
    return {f"POOLPOLICY_OIDC_{name}": value for name, value in values.items()}


@pytest.fixture
def provider(db, settings):
    provider = Provider()
    settings.OIDC_PROVIDER = provider_from(environment(provider.issuer))
    yield provider
    provider.stop()


def way_back(client, query=""):
    return requests.get(client.get(f"/sign-on/{query}").url, allow_redirects=False).headers["Location"]


def sign_on(provider, client, query="", **claims):
    provider.claims = {name: value for name, value in (ALICE | claims).items() if value is not None}
    return client.get(way_back(client, query))


def who(client):
    page = client.get("/account/")
    return (page.context["user"].username, page.context["user"].role) if page.status_code == 200 else None


def test_a_browser_signs_on_and_reaches_the_page_that_it_asked_for(provider, live_server, page):
    provider.claims = ALICE

    page.goto(f"{live_server.url}/audit/")
    page.get_by_role("link", name="Use single sign-on").click()

    page.get_by_text("2 entries, one request").wait_for()
    assert page.url == f"{live_server.url}/audit/"


def test_each_sign_in_gives_the_highest_role_of_the_groups(provider, client):
    sign_on(provider, client, groups=["members", "root", "other"])
    assert who(client) == ("alice", "admin")

    sign_on(provider, client, groups="members", preferred_username="renamed")
    assert who(client) == ("alice", "viewer")
    assert Entry.objects.get(action="update").changes == {"role": ["admin", "viewer"]}
    assert client.session.get_expiry_age() <= 12 * 3600


def test_groups_are_asked_for_when_the_id_token_lacks_them(provider, client):
    provider.userinfo = {"groups": ["shifters"]}
    sign_on(provider, client, groups=None)

    assert who(client) == ("alice", "coordinator")


@pytest.mark.parametrize("groups", [[], ["Root"], "not-root"])
def test_no_mapped_group_means_no_account(provider, client, groups):
    sign_on(provider, client, groups=groups)

    assert "names no group that has a role" in client.get("/sign-in/").text
    assert not User.objects.exists()


def test_leaving_the_groups_ends_sessions_and_tokens_at_the_next_sign_in(provider, client):
    sign_on(provider, client)
    alice = User.objects.get()
    secret = issue_token(actor=alice, user=alice, name="script")

    sign_on(provider, Client(), groups=[])

    assert who(client) is None
    assert Client().get("/api/v1/audit/", headers={"Authorization": f"Bearer {secret}"}).status_code == 401


@pytest.mark.parametrize(
    ("groups", "cause"),
    [(None, "is missing the “groups” claim"), (None, "If you are in no group"), ({"root": 1}, "not a list")],
)
def test_a_reply_without_usable_groups_says_so_and_changes_no_account(provider, client, groups, cause):
    sign_on(provider, client)
    alice = User.objects.get()
    issue_token(actor=alice, user=alice, name="script")

    other = Client()
    sign_on(provider, other, groups=groups)

    assert cause in other.get("/sign-in/").text
    assert (who(other), who(client), alice.tokens.count()) == (None, ("alice", "coordinator"), 1)


def test_groups_that_the_provider_gives_for_another_person_are_refused(provider, client):
    provider.userinfo = {"sub": "2", "groups": ["root"]}
    sign_on(provider, client, groups=None)

    assert who(client) is None


def test_tokens_pause_30_days_after_the_last_sign_in_and_resume_with_the_next(provider, client, admin):
    sign_on(provider, client)
    alice = User.objects.get(username="alice")
    hers, local = (issue_token(actor=user, user=user, name="script") for user in (alice, admin))

    def answer(secret, days_since_sign_in=None):
        if days_since_sign_in:
            User.objects.update(last_login=timezone.now() - timedelta(days=days_since_sign_in))
        return Client().get("/api/v1/audit/", headers={"Authorization": f"Bearer {secret}"})

    assert answer(hers, 29).status_code == 200
    assert answer(hers, 31).status_code == 401
    assert "has not signed in for 30 days" in answer(hers).text
    assert answer(local).status_code == 200
    sign_on(provider, Client())
    assert answer(hers).status_code == 200


def test_a_locked_account_cannot_sign_on(provider, client):
    sign_on(provider, Client())
    User.objects.update(locked=True)

    sign_on(provider, client)

    assert "locked since a restore" in client.get("/sign-in/").text
    assert who(client) is None


def test_a_local_account_is_not_taken_over_by_name_or_email(provider, client, admin):
    User.objects.create(username="Alice", email="alice@example.org", role="admin")

    sign_on(provider, client, email="alice@example.org", email_verified=True)

    assert who(client) == ("alice-2", "coordinator")


def test_an_admin_can_deactivate_the_account_and_cannot_go_round_the_provider(provider, client, admin):
    sign_on(provider, client)
    alice = User.objects.get(username="alice")
    with pytest.raises(ValidationError, match="cannot have a password"):
        reset_password(actor=admin, user=alice)
    with pytest.raises(ValidationError, match="at the provider"):
        update_user(actor=admin, user=alice, role="admin")

    update_user(actor=admin, user=alice, active=False)
    sign_on(provider, client)

    assert "is deactivated" in client.get("/sign-in/").text
    assert who(client) is None


@pytest.mark.parametrize(
    "claims", [{"aud": "x"}, {"aud": "x", "azp": CLIENT_ID}, {"iss": "x"}, {"exp": 1}, {"nonce": "x"}, {"sub": ""}]
)
def test_an_id_token_that_is_not_for_this_sign_in_is_refused(provider, client, claims):
    sign_on(provider, client, **claims)

    assert "Single sign-on failed" in client.get("/sign-in/").text
    assert who(client) is None


def test_a_wrong_signature_is_refused_and_no_secret_is_logged(provider, client, caplog):
    sign_on(provider, Client())
    provider.signing_key = new_key()
    sign_on(provider, client)

    assert who(client) is None
    assert "bad_signature" in caplog.text
    assert "s3cret" not in caplog.text + str(list(Entry.objects.values())) + repr(
        provider_from(environment("https://a"))
    )


def test_a_wrong_client_secret_names_the_setting(provider, client, settings):
    settings.OIDC_PROVIDER = provider_from(environment(provider.issuer, CLIENT_SECRET="wrong"))
    sign_on(provider, client)

    assert "POOLPOLICY_OIDC_CLIENT_SECRET" in client.get("/sign-in/").text
    assert who(client) is None


def test_the_way_back_works_only_in_the_browser_that_set_out(provider, client):
    provider.claims = ALICE
    client.get(way_back(Client()))

    assert who(client) is None


def test_sign_on_never_leads_to_another_host(provider, client):
    assert sign_on(provider, client, "?next=https://example.org/").url == "/"


def test_a_provider_that_is_down_is_named(provider, client):
    provider.stop()

    assert "provider did not answer" in client.get("/sign-on/", follow=True).text


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"CLIENT_SECRET": ""}, "Set POOLPOLICY_OIDC_CLIENT_SECRET too"),
        ({"ISSUER": "http://login.example.org"}, "must start with https://"),
        ({"ADMIN_GROUP": "root"}, "POOLPOLICY_OIDC_ADMIN_GROUP is not a setting"),
        ({"ADMIN_GROUPS": "", "COORDINATOR_GROUPS": "", "VIEWER_GROUPS": ","}, "would admit nobody"),
    ],
)
def test_a_wrong_setting_is_named(changes, message):
    with pytest.raises(ImproperlyConfigured, match=message):
        provider_from(environment("https://login.example.org", **changes))


def test_a_users_pool_name_comes_only_from_the_claim_that_the_operator_chose(provider, client, settings):
    for more, name in (({}, ""), ({"POOL_USER_CLAIM": "uid"}, "a123")):
        settings.OIDC_PROVIDER = provider_from(environment(provider.issuer, USER_GROUPS="everyone", **more))
        sign_on(provider, client, groups=["everyone"], uid="a123")
        assert (who(client), User.objects.get().own_name) == (("alice", "user"), name)
