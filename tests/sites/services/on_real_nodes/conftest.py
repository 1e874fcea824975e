"""One pool and one server for all of these tests. Each test brings its own sites and nodes."""

import pytest

from tests.bench.pool import Pool
from tests.bench.server import Server
from tests.bench.waiting import wait_for
from tests.sites.services.on_real_nodes.sites import LiveSite


@pytest.fixture(scope="package")
def pool():
    with Pool("NEGOTIATOR_CONSIDER_PREEMPTION = False") as pool:
        yield pool


@pytest.fixture(scope="package")
def server(pool):
    with Server("--collector", pool.address) as server:
        api = server.api()
        api.post("targets/", site=None, kind="folder", path=str(pool.config_dir("cm")), **{"for": "negotiator"})
        api.patch("pool/", early_preemption=True)
        api.post("pool/publish/", reason="Let preferred jobs reserve slots")
        wait_for(lambda: api.get("targets/")["results"][0]["delivery"]["state"] == "delivered", "the negotiator's file")
        yield server


@pytest.fixture
def make_site(pool, server):
    sites = []

    def make(node, config="", **options):
        sites.append(LiveSite(pool, server.api(), node, config, **options))
        return sites[-1]

    yield make
    pool.remove()
    for site in sites:
        pool.kill_host(site.node)
