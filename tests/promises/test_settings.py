"""Each setting that the docs of release a57ffbb show has its effect, as do the flags of `up` and `serve`."""

import contextlib
import subprocess
import sys

import pytest
import requests

from tests.bench.ports import reserve_port
from tests.bench.server import MANAGE, Api
from tests.bench.sign_on_provider import CLIENT_ID, CLIENT_SECRET, Provider
from tests.bench.waiting import wait_for
from tests.promises.release import KEYS, api_of, environment, install, manage, without_a_pool


@pytest.fixture(scope="module")
def pool(make_module_pool):
    return make_module_pool()


@pytest.fixture(scope="module")
def provider():
    provider = Provider()
    yield provider
    provider.stop()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("settings")


@pytest.fixture(scope="module")
def server(make_module_server, pool, provider, folder):
    (folder / "ssh_config").write_text(f"ProxyCommand touch {folder}/ssh-ran\n")
    (folder / "condor_config").write_text(f"COLLECTOR_HOST = {pool.address}\n")
    sign_on = {"ISSUER": provider.issuer, "CLIENT_ID": CLIENT_ID, "CLIENT_SECRET": CLIENT_SECRET, "SCOPES": "teams"}
    sign_on |= {"ADMIN_GROUPS": "root", "COORDINATOR_GROUPS": "shifters,ops", "VIEWER_GROUPS": "members"}
    sign_on |= {"NAME_CLAIM": "nickname", "GROUPS_CLAIM": "teams"}
    return make_module_server(
        env={
            "CONDOR_CONFIG": str(folder / "condor_config"),
            "POOLPOLICY_ALLOWED_HOSTS": "one.example.org,two.example.org",
            "POOLPOLICY_POLL_SECONDS": "2",
            "POOLPOLICY_DAEMON_TIMEOUT_SECONDS": "7",
            "POOLPOLICY_SITE_ATTRIBUTES": "Campus,GLIDEIN_Site",
            "POOLPOLICY_REMEMBER_PILOTS_HOURS": "0",
            "POOLPOLICY_HIGH_PRIORITY_ATTRIBUTE": "IsUrgent",
            "POOLPOLICY_QOS_ATTRIBUTE": "JobClass",
            "POOLPOLICY_RUNTIME_ATTRIBUTE": "WallSeconds",
            "POOLPOLICY_SSH_CONFIG": str(folder / "ssh_config"),
            **{f"POOLPOLICY_OIDC_{name}": value for name, value in sign_on.items()},
        }
    )


def test_the_server_answers_to_the_allowed_hosts_only(server):
    hosts = ("two.example.org", "three.example.org")
    assert [requests.get(f"{server.url}/sign-in/", headers={"Host": host}).status_code for host in hosts] == [200, 400]


def test_sign_on_reads_the_named_claims_and_gives_each_group_its_role(server, provider):
    statuses = {}
    for group in ("root", "ops", "members"):
        provider.claims = {"sub": group, "nickname": f"of-{group}", "teams": [group]}
        browser = requests.Session()
        browser.get(f"{server.url}/sign-on/")
        assert f"of-{group}" in browser.get(f"{server.url}/account/").text
        csrf = {"X-CSRFToken": browser.cookies["csrftoken"]}
        write = browser.post(f"{server.url}/api/v1/groups/", json={"name": group, "members": []}, headers=csrf)
        statuses[group] = write.status_code, browser.get(f"{server.url}/accounts/").status_code

    assert statuses == {"root": (201, 200), "ops": (201, 403), "members": (403, 403)}
    assert set(provider.asked["scope"].split()) == {"openid", "teams"}


def test_the_files_read_the_named_job_attributes_and_go_out_with_the_named_ssh_config(server, folder):
    api = server.api()
    site = api.post("sites/", name="Paired", layout="suspendable")["id"]
    api.post("qos/", name="short", kind="any", max_minutes=60, automatic=True)
    api.post("targets/", site=site, kind="ssh", hosts=["wn1.invalid"], path="/etc/condor/config.d")
    api.post(f"sites/{site}/publish/", reason="First")
    api.post("pool/publish/", reason="First")

    assert "IsUrgent" in api.request("GET", f"sites/{site}/config/").text
    schedd_file = api.request("GET", "pool/config/?for=schedd").text
    assert "JobClass" in schedd_file and "WallSeconds" in schedd_file
    wait_for((folder / "ssh-ran").exists, "ssh to read its config")


def test_polls_follow_htcondors_config_the_site_attributes_the_pilots_memory_and_the_timeout(server, pool):
    api = server.api()
    pool.add_node("n1", config='Campus = "North"\nGLIDEIN_Site = "Other"\nSTARTD_ATTRS = Campus GLIDEIN_Site')
    wait_for(lambda: api.get("slots/?site=North")["count"], "the node to be placed by the first attribute")

    pool.run("condor_off", "-fast", "-daemon", "startd", host="n1")
    wait_for(lambda: not api.get("slots/")["count"], "the node to leave")
    pool.submit("alice")
    wait_for(
        lambda: [job["reason"] for job in api.get("jobs/")["results"]] == ["no_slots"], "no pilot to be remembered"
    )

    with pool.frozen("cm", "schedd"):
        browser = requests.Session()
        browser.get(f"{server.url}/sign-on/")
        wait_for(lambda: "did not answer within 7 s" in browser.get(f"{server.url}/slots/").text, "the banner")


@pytest.mark.parametrize(("flags", "variables"), [(["--read-only"], {}), ([], {"POOLPOLICY_READ_ONLY": "true"})])
def test_a_read_only_server_gives_pulling_nodes_nothing(make_server, tmp_path, flags, variables):
    server = make_server(*flags, env=install(tmp_path) | without_a_pool() | variables)
    path, token = next(iter(KEYS["pull_tokens"].items()))

    assert Api(server.port, token).request("GET", path).status_code == 503
    assert api_of(server).get("sites/")["count"] == 11


def test_the_demo_is_chosen_by_its_flag_or_its_setting(make_server):
    server = make_server("--demo")
    token = manage({"POOLPOLICY_HOME": str(server.home), "POOLPOLICY_DEMO": "true"}, "token", "admin")

    assert Api(server.port, token).get("slots/")["count"] == server.api().get("slots/")["count"] > 0


def test_separate_services_share_postgresql_and_redis_behind_a_public_address(database_url, redis_url, pool, tmp_path):
    variables = {"DATABASE_URL": database_url, "REDIS_URL": redis_url, "POOLPOLICY_HOME": str(tmp_path)}
    variables |= {"POOLPOLICY_URL": "https://policy.example.org", "_CONDOR_COLLECTOR_HOST": pool.address}
    manage(variables, "migrate")
    port = reserve_port()
    api = Api(port, manage(variables, "token", "admin"))
    proxied = {"Host": "policy.example.org", "X-Forwarded-Proto": "https", "X-Forwarded-For": "127.0.0.1"}

    def has_polled():
        with contextlib.suppress(ConnectionError):
            return "poolpolicy_poll_complete 1.0" in api.request("GET", "/metrics", headers=proxied).text

    with contextlib.ExitStack() as started:
        for service in (f"web --host 127.0.0.1 --port {port} --processes 1", "poll", "tasks", "beat"):
            command = ["setpriv", "--pdeathsig=TERM", sys.executable, MANAGE, "serve", *service.split()]
            process = started.enter_context(subprocess.Popen(command, env=environment(variables)))
            started.callback(process.terminate)
        wait_for(has_polled, "a poll", seconds=120)

        assert api.request("GET", "sites/").headers["Location"] == "https://policy.example.org/api/v1/sites/"
        site = api.request("POST", "sites/", {"name": "Titan"}, proxied).json()["id"]
        api.request("POST", "targets/", {"site": site, "kind": "folder", "path": str(tmp_path)}, proxied)
        api.request("POST", f"sites/{site}/publish/", {"reason": "First"}, proxied)
        wait_for((tmp_path / "zz-poolpolicy.conf").exists, "the delivery")
