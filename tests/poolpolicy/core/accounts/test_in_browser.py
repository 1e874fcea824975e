"""Accounts, tokens and the audit log, in a real browser on the real server."""

import re

from playwright.sync_api import expect

from poolpolicy.core.accounts.models import Token, User
from poolpolicy.core.accounts.tokens import issue_token
from poolpolicy.core.accounts.users import reset_password
from sites.models import Qos
from tests.bench.server import Api


def sign_in(page, username, password):
    page.get_by_label("User name").fill(username)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Sign in").click()


def test_from_the_first_password_to_a_colleagues_token(make_server, page):
    server = make_server("--demo")
    page.goto(f"{server.url}/accounts/")
    sign_in(page, "admin", re.search(r"Password: +(\S+)", server.output())[1])

    page.get_by_label("User name").fill("colleague")
    page.get_by_role("button", name="Create account").click()
    password = page.locator("#secret").inner_text()
    page.get_by_label("Role of colleague").select_option("coordinator")
    page.get_by_role("row", name="colleague").get_by_role("button", name="Set role").click()
    expect(page.get_by_text("colleague has the coordinator role.")).to_be_visible()

    page.goto(f"{server.url}/audit/")
    page.get_by_label("Object", exact=True).fill("user colleague")
    expect(page).to_have_url(re.compile("object=user"))
    expect(page.locator("tbody tr").first).to_contain_text("role: viewer → coordinator")

    page.context.clear_cookies()
    page.get_by_role("main").get_by_label("Search").fill("role")
    expect(page).to_have_url(re.compile(r"/sign-in/\?next=/audit/"))
    assert all("401" in error for error in page.errors)
    page.errors.clear()
    sign_in(page, "colleague", password)
    expect(page.get_by_role("heading", name="Audit")).to_be_visible()

    page.goto(f"{server.url}/account/")
    page.get_by_label("Token name").fill("script")
    page.get_by_role("button", name="Create token").click()
    api = Api(server.port, page.locator("#secret").inner_text())
    assert api.get("audit/")["results"][0]["object"] == "token colleague/script"

    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Revoke").click()
    expect(page.get_by_text("The token script is revoked.")).to_be_visible()
    assert api.request("GET", "audit/").status_code == 401


def test_the_accounts_page_shows_what_a_restore_locked(live_server, page, admin, viewer):
    issue_token(actor=admin, user=viewer, name="script")
    User.objects.filter(pk=viewer.pk).update(locked=True)
    Token.objects.update(locked=True)
    password = reset_password(actor=admin, user=admin)

    page.goto(f"{live_server.url}/accounts/")
    sign_in(page, "admin", password)

    expect(page.get_by_role("row").filter(has_text="locked")).to_have_count(2)


def test_a_csv_file_that_the_browser_makes_holds_no_escape(live_server, page, admin):
    Qos.objects.create(name="Ti\x1b[2J\x9btan", kind="cpu", max_minutes=60)
    password = reset_password(actor=admin, user=admin)
    page.goto(f"{live_server.url}/policy/qos/")
    sign_in(page, "admin", password)

    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").first.click()

    assert r"Ti\u001b[2J\u009btan" in download.value.path().read_text()
