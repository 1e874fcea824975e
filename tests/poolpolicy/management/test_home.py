"""A wrong or emptied home is an error, and a right one is private."""

import contextlib
import sqlite3

import pytest

from tests.bench.ports import reserve_port
from tests.bench.waiting import wait_for
from tests.poolpolicy.management.test_commands import refusal


@pytest.mark.parametrize(
    "command",
    ["export", "apply -", "backup copy", "confirm", "token admn", "password alice --role viewer", "serve web"],
)
def test_a_wrong_home_is_an_error_and_nothing_is_created(manage, tmp_path, command):
    assert "DATABASE_URL" in refusal(manage(*command.split()))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("command", ["up --port 0", "migrate", "token admin", "export", "backup copy"])
def test_a_database_of_0_bytes_is_an_error_and_stays_as_it_is(manage, tmp_path, command):
    (tmp_path / "home").mkdir()
    (tmp_path / "home/db.sqlite3").touch()

    assert "0 bytes" in refusal(manage(*command.split()))
    assert [(file.name, file.stat().st_size) for file in tmp_path.glob("*/*")] == [("db.sqlite3", 0)]


def test_a_database_that_has_gone_is_not_replaced_by_an_empty_one(manage, tmp_path):
    assert manage("migrate").returncode == 0
    (tmp_path / "home/db.sqlite3").unlink()

    assert "is not there" in refusal(manage("up", "--port", "0"))
    assert not (tmp_path / "home/db.sqlite3").exists()


def test_only_the_owner_can_read_a_home_even_one_that_was_left_open(make_server):
    def open_to_others():
        return [path.name for path in server.home.iterdir() if path.stat().st_mode & 0o077]

    server = make_server("--collector", f"127.0.0.1:{reserve_port()}")
    wait_for((server.home / "queue").exists, "the queue")
    with contextlib.closing(sqlite3.connect(server.home / "db.sqlite3")) as reader:
        reader.execute("SELECT 1 FROM accounts_user")
        assert (server.home / "db.sqlite3-wal").exists()
        assert open_to_others() == []

        for name in ("db.sqlite3", "db.sqlite3-wal", "db.sqlite3-shm", "queue"):
            (server.home / name).chmod(0o755)
        server.manage("export")

        assert open_to_others() == []
