"""Single sign-on through Glewlwyd, in a real browser on the real server."""

import pytest
from playwright.sync_api import expect

from tests.bench.glewlwyd import CLIENT_ID, Glewlwyd
from tests.bench.ports import reserve_port
from tests.bench.server import Api


@pytest.fixture(scope="module")
def provider():
    with Glewlwyd() as provider:
        yield provider


def start(make_server, provider, secret):
    values = {"ISSUER": provider.issuer, "CLIENT_ID": CLIENT_ID, "CLIENT_SECRET": secret}
    values |= {"ADMIN_GROUPS": "root", "COORDINATOR_GROUPS": "pool ops", "VIEWER_GROUPS": "members"}
    env = {f"POOLPOLICY_OIDC_{name}": value for name, value in values.items()}
    # The demo ignores the sign-on settings, so the server watches a collector that is not there.
    return make_server("--collector", f"127.0.0.1:{reserve_port()}", env=env)


@pytest.fixture(scope="module")
def server(make_module_server, provider):
    return start(make_module_server, provider, provider.client_secret)


def sign_on(page, server, provider, name):
    provider.allow_return_to(f"{server.url}/sign-on/return/")
    page.context.clear_cookies()
    page.goto(f"{server.url}/account/")
    page.get_by_role("link", name="Use single sign-on").click()
    provider.sign_in(page, name)


def expect_refusal(page, server, message):
    expect(page.get_by_role("main")).to_contain_text(message)
    page.goto(f"{server.url}/account/")
    expect(page.get_by_role("link", name="Use single sign-on")).to_be_visible()


def new_token(page, server):
    page.get_by_label("Token name").fill("script")
    page.get_by_role("button", name="Create token").click()
    return Api(server.port, page.locator("#secret").inner_text())


def test_a_person_in_a_mapped_group_gets_its_role(page, server, provider):
    provider.add_person("alice", ["other", "pool ops", "members"])

    sign_on(page, server, provider, "alice")

    expect(page.get_by_text("alice has the coordinator role")).to_be_visible()
    assert page.url == f"{server.url}/account/"


def test_a_change_of_groups_changes_the_role_at_the_next_sign_in(page, server, provider):
    provider.add_person("bob", ["root"])
    sign_on(page, server, provider, "bob")

    provider.set_groups("bob", ["members"])
    page.reload()
    expect(page.get_by_text("bob has the admin role")).to_be_visible()

    sign_on(page, server, provider, "bob")
    expect(page.get_by_text("bob has the viewer role")).to_be_visible()


def test_a_person_with_no_mapped_group_is_refused(page, server, provider):
    provider.add_person("carol", ["other"])

    sign_on(page, server, provider, "carol")

    expect_refusal(page, server, "knows you as carol, but its “groups” claim names no group that has a role")


def test_leaving_the_mapped_groups_ends_tokens_at_the_next_sign_in(page, server, provider):
    provider.add_person("dave", ["members", "other"])
    sign_on(page, server, provider, "dave")
    api = new_token(page, server)
    assert api.request("GET", "audit/").status_code == 200

    provider.set_groups("dave", ["other"])
    sign_on(page, server, provider, "dave")

    expect_refusal(page, server, "names no group that has a role")
    assert api.request("GET", "audit/").status_code == 401


def test_a_person_left_in_no_group_at_all_is_refused_and_keeps_tokens(page, server, provider):
    """Glewlwyd then leaves the claim out, which cannot be told from a fault in its set-up."""
    provider.add_person("erin", ["members"])
    sign_on(page, server, provider, "erin")
    api = new_token(page, server)

    provider.set_groups("erin", [])
    sign_on(page, server, provider, "erin")

    expect_refusal(page, server, "If you are in no group, ask an admin which to join")
    assert api.request("GET", "audit/").status_code == 200


def test_a_wrong_client_secret_is_named(page, make_server, provider):
    server = start(make_server, provider, "not-the-secret")
    provider.add_person("frank", ["root"])

    sign_on(page, server, provider, "frank")

    expect_refusal(page, server, "POOLPOLICY_OIDC_CLIENT_SECRET")
    assert "Single sign-on failed: unauthorized_client" in server.output()
    assert "Traceback" not in server.output()
    assert "not-the-secret" not in server.output()
