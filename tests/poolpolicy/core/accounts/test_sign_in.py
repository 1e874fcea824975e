"""Signing in, and what stays closed without it."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest
from django.db import connection
from django.db.models import F
from django.test import Client

from poolpolicy.core.accounts.models import Guess
from poolpolicy.core.accounts.throttle import MAX_FAILURES, MAX_FAILURES_OF_ACCOUNT, MAX_FAILURES_OF_ADDRESS
from poolpolicy.core.accounts.users import reset_password
from poolpolicy.core.audit.models import Entry


@pytest.fixture
def password(admin, viewer):
    return reset_password(actor=admin, user=viewer)


def sign_in(client, password, username="viewer", query=""):
    return client.post(f"/sign-in/{query}", {"username": username, "password": password})


@pytest.mark.parametrize("path", ["/", "/audit/", "/account/", "/accounts/"])
def test_pages_lead_to_sign_in(client, db, path):
    assert client.get(path).url == f"/sign-in/?next={path}"


@pytest.mark.parametrize("path", ["/api/v1/schema/", "/api/v1/docs/"])
def test_the_api_reference_needs_sign_in(client, db, path):
    assert client.get(path).status_code in (302, 401)


def test_an_expired_htmx_request_moves_the_whole_window_to_sign_in(client, db):
    response = client.get("/audit/", headers={"HX-Request": "true", "HX-Current-URL": "http://testserver/slots/?a=1"})

    assert (response.status_code, response.text) == (401, "")
    assert response["HX-Redirect"] == "/sign-in/?next=/slots/%3Fa%3D1"


def test_sign_in_takes_pasted_input_and_returns_to_the_page_asked_for(client, password):
    assert sign_in(client, f" {password} ", " Viewer ", "?next=/audit/").url == "/audit/"
    assert client.get("/audit/").status_code == 200
    assert str(Entry.objects.first()) == "viewer: sign-in user viewer"


def test_sign_in_never_leads_to_another_host(client, password):
    assert sign_in(client, password, query="?next=https://example.org/").url == "/"


def test_signing_out_closes_the_pages(client, password):
    sign_in(client, password)
    client.post("/sign-out/")

    assert client.get("/audit/").status_code == 302


def test_a_password_typed_as_the_user_name_is_not_logged(client, password):
    assert "is wrong" in sign_in(client, "x", username=password).text
    assert password not in str(list(Entry.objects.values()))


def test_guessing_locks_the_account_until_it_gets_a_new_password(client, admin, viewer, password):
    for _ in range(MAX_FAILURES):
        assert "is wrong" in sign_in(client, "guess").text

    assert "Try again in 5 minutes" in sign_in(client, password).text
    assert sign_in(client, reset_password(actor=admin, user=viewer)).status_code == 302


def test_a_stranger_cannot_lock_out_a_browser_that_has_signed_in_before(client, password):
    sign_in(client, password)
    client.post("/sign-out/")
    for number in range(MAX_FAILURES_OF_ACCOUNT):
        sign_in(Client(REMOTE_ADDR=f"192.0.2.{number}"), "guess")

    assert "is paused" in sign_in(Client(), password).text
    assert sign_in(client, password).status_code == 302


def test_guesses_from_one_address_do_not_lock_out_another(settings, password):
    settings.PUBLIC_URL = "https://policy.example.org"
    for number in range(MAX_FAILURES + 1):
        last = sign_in(Client(headers={"X-Forwarded-For": f"192.0.2.{number}, 2001:db8::{number}"}), "guess")

    assert "is paused" in last.text
    assert sign_in(Client(headers={"X-Forwarded-For": "192.0.2.1"}), password).status_code == 302


def test_one_address_cannot_try_many_names_and_the_pause_ends(client, password):
    for number in range(MAX_FAILURES_OF_ADDRESS):
        sign_in(client, "guess", f"user{number}")
    assert "is paused" in sign_in(client, password).text

    Guess.objects.update(time=F("time") - timedelta(minutes=5))
    assert sign_in(client, password).status_code == 302


def test_guesses_made_at_once_share_one_limit(transactional_db, password):
    def guess(_):
        with closing(connection):
            return "is wrong" in sign_in(Client(), "guess").text

    with ThreadPoolExecutor(20) as threads:
        assert 0 < sum(threads.map(guess, range(40))) <= MAX_FAILURES
