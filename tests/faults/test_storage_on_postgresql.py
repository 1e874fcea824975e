"""The tests that touch storage run on SQLite; this runs them again on PostgreSQL."""

import os
import subprocess
import sys

import psycopg
import pytest

from tests.bench.server import MANAGE

STORAGE_TESTS = [
    "tests/sites/services",
    "--ignore=tests/sites/services/everyday/test_any_order.py",
    "tests/sites/nodes",
    "tests/jobs/preview",
    "tests/faults/test_held_lock.py",
    "tests/poolpolicy/core/pool",
    "tests/poolpolicy/core/audit",
    "tests/poolpolicy/core/accounts",
    "tests/jobs/api/test_routes.py",
    "tests/sites/qos/test_classes.py",
]


@pytest.mark.timeout(900)
def test_what_touches_storage_also_passes_on_postgresql(database_url):
    result = subprocess.run(
        [sys.executable, MANAGE, "test", "-q", "--tb=short", "-p", "no:cacheprovider", "--reuse-db", *STORAGE_TESTS],
        cwd=MANAGE.parent,
        env=os.environ | {"POOLPOLICY_TEST_DATABASE_URL": database_url},
        capture_output=True,
        text=True,
    )
    print(result.stdout, result.stderr)
    assert result.returncode == 0
    # It exists only if the run really used this server.
    psycopg.connect(database_url, dbname="test_postgres").close()
