"""Fixtures for all tests: real daemons, a real browser, the real server, and Django users."""

import contextlib
import gc
import os
import re
from importlib import import_module

import pytest
from django.apps import apps
from django.contrib.auth import get_user_model
from django.db.models.signals import post_migrate

from poolpolicy.core.condor.config.check import check_configs

pytest.register_assert_rewrite("tests.bench")

from tests.bench.browser import open_page  # noqa: E402
from tests.bench.pool import Pool  # noqa: E402
from tests.bench.server import Server  # noqa: E402
from tests.bench.stores import Postgres, Redis  # noqa: E402

# A test that uses one of these fixtures starts a daemon, a browser or a server.
STARTS_PROGRAMS = {
    *("pool", "make_pool", "make_module_pool", "make_server", "make_module_server", "live_server", "page"),
    *("database_url", "redis_url", "sshd", "running_cluster", "pilots", "dashboard", "manage"),
}
# These run the product's commands as programs of their own, start servers in other ways, or try many cases.
SLOW_PATHS = (
    "tests/promises/",
    "tests/sites/services/everyday/",
    "tests/poolpolicy/management/running/",
    "tests/poolpolicy/management/test_broker.py",
    "tests/poolpolicy/core/condor/test_config_check.py",
    "tests/poolpolicy/core/web/test_behind_a_proxy.py",
    "tests/jobs/explain/test_command.py",
    "tests/jobs/matching/test_exactness.py",
)
# A test whose id has one of these runs only with --long, which keeps CI well within half an hour.
LONG = (
    "test_a_restore_brings_back_the_policy_and_nobody_who_was_shut_out[postgresql]",
    "test_without_the_replaced_database_everyone_is_locked_until_confirmed",
    "no_guard_goes_off[2-8-2]",
    "test_64_hosts_behind_one_jump_host",
    "under_another_collation",
    "its_share_back_when_polls_stop",
    "_over_https_",
    "unpacks_to_gigabytes",
    "returns_unseen[1]",
    "test_a_job_that_is_past_its_fair_share_runs_once_another_has_ended",
    "test_odd_values_in_any_one_field_cause_no_500",
    "test_the_demo_is_chosen_by_its_flag_or_its_setting",
    "test_all_sites_are_adopted_and_published_in_one_batch",
    "test_a_job_runs_once_there_is_a_node_room_for_backfill_or_a_free_partner",
    "filled_as_foreseen[partitionable]",
    "filled_as_foreseen[consumption policy]",
    "test_schemathesis_finds_no_500",
    "scrolls_sideways[dark-375]",
    "test_the_environment_is_built_once",
    "test_a_restart_waits_for_a_job_that_a_peaceful_shutdown_would_evict",
    "test_a_startd_that_denies_us_is_left_alone",
    "test_an_admin_sets_up_ssh_and_pulling_in_the_browser",
    *(
        "faults/test_outages.py",
        "faults/test_surroundings.py",
        "faults/test_concurrent_writers.py",
        "faults/test_idtokens.py",
        "running/test_wheel.py",
        "faults/test_clocks.py",
        "layouts/test_lent_sizes.py",
        "layouts/test_real_slots.py",
        "preflight/test_rules_on_own_config.py",
        "rules/test_republishing.py",
        "accounts/test_in_browser.py",
        "accounts/test_real_provider.py",
        "pilots/test_forms_agree.py",
        "faults/test_storage_on_postgresql.py",
        "dates/test_on_real_daemons.py",
        "preflight/test_obstacles.py",
        "pilots/test_one_file.py",
        "jobs/capacity/test_limits.py",
        "jobs/findings/test_on_real_daemons.py",
        "jobs/usage/test_on_real_daemons.py",
        "jobs/why_idle/test_remedies.py",
        "management/test_postgresql_and_redis.py",
        "pilots/test_known_by.py",
        "pilots/test_start_up_scripts.py",
        "preflight/test_evidence.py",
        "preflight/test_generated.py",
        "preflight/test_tiers_on_own_config.py",
        "everyday/test_on_real_daemons.py",
        "everyday/test_two_coordinators.py",
        "on_real_nodes/test_membership.py",
        "on_real_nodes/test_preflight.py",
        "on_real_nodes/test_restart.py",
        "layouts/test_changing_layouts.py",
        "layouts/test_pages.py",
        "qos/test_holds.py",
        "jobs/views/test_pages.py",
    ),
)


def pytest_addoption(parser):
    parser.addoption("--fast", action="store_true", help="only the tests that need no daemon, browser or server")
    parser.addoption("--long", action="store_true", help="also the slowest tests, of outages, restores and fuzzing")


def pytest_collection_modifyitems(config, items):
    def is_fast(item):
        is_slow = item.get_closest_marker("slow") or item.nodeid.startswith(SLOW_PATHS)
        return not is_slow and not STARTS_PROGRAMS.intersection(item.fixturenames)

    def uses_only_the_database(item):
        stores = {"db", "transactional_db"} & set(item.fixturenames) or item.get_closest_marker("django_db")
        return stores and not STARTS_PROGRAMS.intersection(item.fixturenames)

    def is_wanted(item):
        if not config.getoption("long") and any(part in item.nodeid for part in LONG):
            return False
        if os.environ.get("POOLPOLICY_TEST_DATABASE_URL"):
            return uses_only_the_database(item)
        return is_fast(item) or not config.getoption("fast")

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)


def restore_built_ins(app_config, **_):
    if app_config.label == "supply" and not app_config.get_model("Tier").objects.exists():
        import_module("sites.migrations.0002_built_in_tiers").add_built_ins(apps, None)


# A transactional test empties every table as it ends, and then sends this signal.
post_migrate.connect(restore_built_ins)


_checked = set()


@pytest.fixture(autouse=True)
def check_each_file_once(monkeypatch):
    """Most tests publish the same few files under other keys and numbers, and each check starts a process."""

    def gist(file):
        return re.sub(
            r"s?[0-9a-f]{12,16}|(?<=[Rr]evision )[0-9]+|(?<=Revision = )[0-9]+", "", file.text
        ), file.expressions

    def check_new_ones(files):
        check_configs([file for file in files if gist(file) not in _checked])
        _checked.update(map(gist, files))

    monkeypatch.setattr("sites.services.publishing.plan.check_configs", check_new_ones)


@contextlib.contextmanager
def factory_of(kind):
    """A function that starts a `kind`; all that it started is stopped on leaving."""
    with contextlib.ExitStack() as started:
        yield lambda *arguments, **options: started.enter_context(kind(*arguments, **options))


@pytest.fixture
def make_pool():
    with factory_of(Pool) as make:
        yield make


@pytest.fixture(scope="module")
def make_module_pool():
    with factory_of(Pool) as make:
        yield make


@pytest.fixture
def pool(make_pool):
    """A central manager with a schedd, and no nodes yet."""
    return make_pool()


@pytest.fixture
def no_automatic_collection():
    gc.disable()
    yield
    gc.enable()


@pytest.fixture
def make_server():
    with factory_of(Server) as make:
        yield make


@pytest.fixture(scope="module")
def make_module_server():
    with factory_of(Server) as make:
        yield make


@pytest.fixture
def server(pool, make_server):
    """The product, watching `pool`."""
    return make_server("--collector", pool.address)


@pytest.fixture
def database_url():
    with Postgres() as postgres:
        yield postgres.url


@pytest.fixture
def redis_url():
    with Redis() as redis:
        yield redis.url


@pytest.fixture
def page():
    with open_page() as page:
        yield page


def user_with_role(role):
    return get_user_model().objects.create(username=role, role=role)


@pytest.fixture
def admin(db):
    return user_with_role("admin")


@pytest.fixture
def coordinator(db):
    return user_with_role("coordinator")


@pytest.fixture
def viewer(db):
    return user_with_role("viewer")


@pytest.fixture
def api(admin):
    """A JSON client of the API, in this process, signed in as an admin."""
    from rest_framework.test import APIClient  # reads Django's settings on import

    client = APIClient()
    client.default_format = "json"
    client.force_authenticate(admin)
    return client
