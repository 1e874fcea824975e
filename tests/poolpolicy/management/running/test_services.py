"""Each service as a process of its own, with a home of its own, as on separate hosts."""

import contextlib
import sys

from tests.bench.ports import reserve_port
from tests.bench.server import MANAGE, Api
from tests.bench.waiting import wait_for
from tests.poolpolicy.management.running.processes import environment, running, wait_until_serving


def test_a_service_refuses_to_keep_its_state_to_itself(manage):
    assert "need both DATABASE_URL and REDIS_URL" in manage("serve", "beat").stderr


def test_separate_services_poll_deliver_and_stop_cleanly(manage, database_url, redis_url, pool, tmp_path):
    stores = {"DATABASE_URL": database_url, "REDIS_URL": redis_url}
    assert "Run the command `migrate` first" in manage("serve", "beat", **stores).stderr
    assert manage("migrate", **stores).returncode == 0
    port = reserve_port()
    api = Api(port, manage("token", "admin", **stores).stdout.strip())

    with contextlib.ExitStack() as started:
        services = [
            started.enter_context(
                running(
                    *(sys.executable, MANAGE, "serve", name, "--port", str(port)),
                    env=environment(tmp_path / name, POOLPOLICY_COLLECTOR=pool.address, **stores),
                )
            )
            for name in ("web", "poll", "tasks", "beat")
        ]
        wait_until_serving(services[0], port)
        site = api.post("sites/", name="Titan")
        api.post("targets/", site=site["id"], kind="folder", path=str(tmp_path))
        api.post(f"sites/{site['id']}/publish/", reason="First")

        wait_for((tmp_path / "zz-poolpolicy.conf").exists, "the delivery")
        wait_for(lambda: "poolpolicy_poll_complete 1.0" in api.request("GET", "/metrics").text, "a poll")
    assert [service.returncode for service in services] == [0] * 4
