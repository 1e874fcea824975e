"""Where people install us: old or shared storage, other locales, odd addresses, and sessions that end."""

import sqlite3

import pytest
from django.db import NotSupportedError
from django.test import Client

from poolpolicy.core.environment import SettingError
from poolpolicy.management import home, startup, stores
from poolpolicy.management.errors import CommandFailed
from sites.models import Site
from tests.bench.server import Server
from tests.bench.stores import Postgres


@pytest.mark.parametrize("password", ["a/b", "12/b", "/b", "a?b", "a#b"])
def test_a_password_that_would_be_misread_is_refused_in_a_line_that_does_not_quote_it(password):
    with pytest.raises(SettingError, match=r"^DATABASE_URL is not of the form"):
        stores.postgresql_settings(f"postgresql://pool:{password}@db/name")


@pytest.mark.parametrize("option", ["ssl_cert_reqs=required", "protocol=3", "db=2"])
def test_an_option_of_redis_that_would_be_ignored_is_refused_by_name(option):
    with pytest.raises(SettingError, match=f"^REDIS_URL has the option {option.partition('=')[0]}"):
        stores.redis_address(f"redis://queue/0?{option}")
    assert stores.redis_address("redis://queue/0?protocol=2") == "redis://queue/0"


def test_an_old_database_or_a_home_on_nfs_is_refused_with_the_way_out(monkeypatch, settings, tmp_path):
    (tmp_path / "mounts").write_text(f"/dev/a / ext4 rw 0 0\nfiler:/x {settings.HOME.parent} nfs4 rw 0 0\n")
    monkeypatch.setattr(home, "MOUNTS", tmp_path / "mounts")
    with pytest.raises(CommandFailed, match=r"\(nfs4\).*local disk"):
        startup._require_sound_sqlite()
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 26, 0))
    with pytest.raises(CommandFailed, match=r"3\.31 or later.*DATABASE_URL"):
        startup._require_sound_sqlite()
    with pytest.raises(CommandFailed, match=r"14 or later.*newer server"), startup.using_database():
        raise NotSupportedError("PostgreSQL 14 or later is required (found 13.2).")


@pytest.mark.slow
def test_the_same_policy_has_the_same_order_under_another_collation(tmp_path):
    (policy := tmp_path / "policy.yaml").write_text("format: 1\nsites: {b: {}, A_z: {}, a-y: {}, C: {}}\n")
    with Postgres() as postgres:
        with postgres.connect() as connection:
            connection.autocommit = True
            connection.execute("CREATE DATABASE en TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'")
        with Server(env={"DATABASE_URL": f"{postgres.url.removesuffix('postgres')}en", "SECRET_KEY": "$x"}) as server:
            server.api()
            server.manage("apply", str(policy))
            assert [site["name"] for site in server.api().get("sites/")["results"]] == ["A_z", "C", "a-y", "b"]
            assert not (server.home / home.SECRET_KEY).exists()


@pytest.mark.parametrize("has_cookie", [False, True])
def test_a_form_that_is_sent_after_the_session_has_ended_leads_back_to_its_page(db, has_cookie):
    client = Client(enforce_csrf_checks=not has_cookie, headers={"Referer": "http://testserver/sites/1/?tab=x"})
    assert client.post("/sites/1/discard/").url == "/sign-in/?next=/sites/1/%3Ftab%3Dx"


def test_a_form_from_an_earlier_sign_in_keeps_its_input_and_one_from_elsewhere_does_not(admin):
    client = Client(enforce_csrf_checks=True)
    client.force_login(admin)
    pages = [
        client.post("/sites/new/", {"name": "typed"}, headers={"Referer": f"http://{host}/sites/new/"})
        for host in ("testserver", "other.example")
    ]
    assert [(page.status_code, "typed" in page.text) for page in pages] == [(403, True), (403, False)]
    assert not Site.objects.exists()
    assert client.get("/sign-out/", headers={"Sec-Fetch-Mode": "navigate"}).url == "/"
