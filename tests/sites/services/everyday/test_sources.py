"""A group that is read from a file or a server."""

import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from poolpolicy import tasks
from sites.sources import reading
from sites.sources.parsing import SourceError, names_in
from tests.sites.services.everyday.people import allowed, new, post, previewed_and_published, published_site
from tests.stored import add, change, check_poll, read

TEN = [f"u{n}" for n in range(10)]


@pytest.mark.parametrize(
    "text",
    [
        "ana\nben\n",
        "# members\r\n\r\n ben \r\nana\r\nana",
        '["ben", "ana"]',
        "user\nana\nben",
        'Members of the group,\n,\nName,Username\n"Lee, Ana",ana\n,\nBen, ben\n',
        "sep=;\nUSER;mail\nana;a@x\nben;b@x",
        '"id"\t"User Name"\n1\tana\n2\tben',
    ],
)
def test_a_list_is_read_as_people_save_it(text):
    assert names_in(text) == ["ana", "ben"]


@pytest.mark.parametrize(
    "text",
    [
        "root:s3cret:0:0",
        "<html>s3cret",
        '{"s3cret": 1}',
        '["s3cret", 1]',
        '["s3cret',
        "a,s3cret",
        "s3cret\nusername\nana",
        "user,username\ns3cret,b",
        "n,user\ns3cret",
    ],
)
def test_what_is_no_list_is_refused_without_being_repeated(text):
    with pytest.raises(SourceError) as refusal:
        names_in(text)
    assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize(
    "source", ["members.txt", "ftp://x/y", "http://example.org/x", "https://a:b@x/", "https://x/?token=1"]
)
def test_a_source_that_is_unsafe_or_unclear_is_refused(api, source):
    assert "source" in post(api, "groups", name="g", source=source).json()


@pytest.fixture
def sourced(api, tmp_path, monkeypatch):
    """The file is read in this process, which is quicker."""
    monkeypatch.setattr("sites.services.sources.read_source", reading._names_at)
    (file := tmp_path / "members").write_text("\n".join(TEN))
    group = new(api, "groups", name="g", members=TEN, source=str(file))
    return group, file, published_site(api, "A", allowed_users=["group:g"])


def test_the_schedule_publishes_a_source_with_an_audit_entry(api, sourced):
    group, file, site = sourced
    file.write_text("\n".join(["new", *TEN[2:]]), encoding="utf-16")
    tasks.sweep()
    assert allowed(site) == ["new", *TEN[2:]]
    [entry] = read(api, "audit", action="sync")["results"]
    assert (entry["actor"], entry["object"]) == ("group source", "group g")
    assert post(api, f"{group}/sync").json() == {"added": [], "removed": [], "held_back": False, "detail": ""}
    assert read(api, f"{site['route']}/revisions")["count"] == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "is empty"), ("\n".join(TEN[3:]), "remove 3 of 10"), ("a b", "Line 1"), (None, "No such file")],
)
def test_a_doubtful_read_changes_nothing_and_waits_on_the_overview(api, sourced, client, admin, text, cause):
    group, file, site = sourced
    file.unlink() if text is None else file.write_text(text)
    replies = [post(api, f"{group}/sync").json() for _ in range(2)]
    assert (replies[1]["held_back"], cause in replies[1]["detail"], allowed(site), read(api, group)["members"]) == (
        True,
        True,
        TEN,
        TEN,
    )
    client.force_login(admin)
    check_poll([])
    assert "Group g was not updated" in client.get("/").text
    assert read(api, "audit", action="hold-back")["count"] == 1

    is_a_list = cause in ("is empty", "remove 3 of 10")
    assert post(api, f"{group}/sync", accept=True).json()["held_back"] is not is_a_list
    assert allowed(site) == (text.split() if is_a_list else TEN)


def test_the_page_accepts_only_the_read_that_it_showed(api, sourced, client, admin):
    group, file, site = sourced
    client.force_login(admin)
    file.write_text("\n".join(TEN[5:]))
    page = client.post(f"/policy/{group}/sync/", follow=True)
    file.write_text("u9")
    client.post(f"/policy/{group}/sync/", {"accept": page.context["shared"].held_digest})
    assert allowed(site) == TEN


def test_a_name_that_the_source_lacks_goes_even_where_a_rollback_brought_it_back(api, sourced):
    group, file, site = sourced
    file.write_text("\n".join(TEN[1:]))
    post(api, f"{group}/sync")
    add(api, f"{site['route']}/rollback", revision=1, reason="x")
    change(api, group, members=[*TEN[1:], "by-hand"])
    assert post(api, f"{group}/sync").json()["removed"] == ["by-hand"]
    assert allowed(site) == TEN[1:]


def test_a_read_does_not_undo_a_rollback_of_the_group(api, sourced):
    group, file, site = sourced
    file.write_text("\n".join([*TEN, "mallory"]))
    post(api, f"{group}/sync")
    add(api, f"{group}/rollback", revision=1, reason="x")
    previewed_and_published(api, group, members=TEN[1:])
    assert "rolled back in version 3, for mallory" in post(api, f"{group}/sync").json()["detail"]
    assert allowed(site) == TEN[1:]


def test_a_read_that_would_overfill_a_list_is_held_back(api, sourced):
    group, file, site = sourced
    file.write_text("\n".join([*TEN, *(f"x{n}" for n in range(2000))]))
    assert "the limit is 2,000" in post(api, f"{group}/sync", accept=True).json()["detail"]
    assert allowed(site) == TEN


@pytest.mark.slow
def test_a_server_is_read_within_limits_of_size_and_time(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response({"/moved": 302, "/broken": 500}.get(self.path, 200))
            self.send_header("Location", "/names")
            self.end_headers()
            self.wfile.write(b"s3cret\n" * 400_000 if self.path == "/huge" else b"ana\n")
            time.sleep(6 * (self.path == "/slow"))

    def cause(path):
        with pytest.raises(SourceError) as refusal:
            reading.read_source(f"{url}/{path}")
        return str(refusal.value)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        assert reading.read_source(f"{url}/names") == ["ana"]
        assert ("302" in cause("moved"), "500" in cause("broken"), "2 MiB" in cause("huge")) == (True, True, True)
        monkeypatch.setattr(reading, "SECONDS", 0)
        assert "could not be read within" in cause("slow")
        server.shutdown()
