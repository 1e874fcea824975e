"""A pool that accepts nothing but IDTOKENS, even for reading."""

import pytest

from tests.bench.condor_config import DOMAIN
from tests.bench.waiting import wait_for
from tests.faults.watched import Reader

IDENTITY = f"poolpolicy@{DOMAIN}"
TOKENS_ONLY = f"""
TRUST_DOMAIN = {DOMAIN}
SEC_DEFAULT_AUTHENTICATION = REQUIRED
SEC_READ_AUTHENTICATION = REQUIRED
SEC_DEFAULT_AUTHENTICATION_METHODS = IDTOKENS
SEC_READ_AUTHENTICATION_METHODS = IDTOKENS
SEC_CLIENT_AUTHENTICATION_METHODS = IDTOKENS
ALLOW_DAEMON = condor@*
ALLOW_WRITE = condor@*
ALLOW_NEGOTIATOR = condor@*
ALLOW_READ = condor@*, {IDENTITY}
ALLOW_ADMINISTRATOR = condor@*, {IDENTITY}
"""


@pytest.fixture(scope="module")
def pool(make_module_pool):
    pool = make_module_pool(TOKENS_ONLY, daemons=["COLLECTOR", "SCHEDD", "STARTD"])
    pool.wait_for_node("cm")
    return pool


@pytest.fixture(scope="module")
def tokens(tmp_path_factory):
    return tmp_path_factory.mktemp("tokens.d")


@pytest.fixture(scope="module")
def reader(pool, tokens, make_module_server):
    env = {"_CONDOR_SEC_TOKEN_DIRECTORY": str(tokens), "POOLPOLICY_POLL_SECONDS": "3"}
    return Reader(make_module_server("--collector", pool.address, env=env))


@pytest.fixture
def grant(pool, tokens):
    def install_token(*permissions):
        limits = [word for permission in permissions for word in ("-authz", permission)]
        (token := tokens / "pool").touch(0o600)
        token.write_text(pool.run("condor_token_create", "-identity", IDENTITY, *limits).stdout)

    return install_token


def test_polling_names_the_read_permission_until_a_token_grants_it(pool, reader, grant):
    reader.wait_for_text("/slots/", f"Collector {pool.address} denies READ permission")
    assert not reader.capacity()["complete"]

    grant("READ")
    reader.wait_for_whole_poll()
    assert reader.api.get("slots/")["count"] == 1


def test_a_reconfig_names_the_administrator_permission_until_a_token_grants_it(pool, reader, grant):
    grant("READ")
    site = reader.api.post("sites/", name="Locked", hosts=["cm.*"])["id"]
    reader.api.post("targets/", site=site, kind="folder", path=str(pool.config_dir("cm")))
    reader.api.post(f"sites/{site}/publish/", reason="First")

    reader.wait_for_text("/policy/targets/", f"Node {pool.machine('cm')} denies ADMINISTRATOR permission")
    assert "-authz ADMINISTRATOR" in reader.text("/policy/targets/")
    assert "PoolPolicyRevision" not in pool.slots()[0]

    grant("READ", "ADMINISTRATOR")
    wait_for(lambda: reader.api.get(f"sites/{site}/rollout/")["nodes_current"] == 1, "the node to take the policy")
    assert "denies" not in reader.text("/policy/targets/")
