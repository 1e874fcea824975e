"""Each way of delivery, from the real server to real daemons."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.bench.pool import IDLE, POLICY_FILE
from tests.bench.programs import require_program
from tests.bench.waiting import wait_for
from tests.poolpolicy.core.publishing.remotes import add_hook, git


@pytest.fixture(scope="module")
def pool(make_module_pool):
    return make_module_pool()


@pytest.fixture(scope="module")
def server(pool, sshd, make_module_server):
    return make_module_server("--collector", pool.address, env={"POOLPOLICY_SSH_CONFIG": str(sshd.client_config)})


def published_site(api, name, **fields):
    site = api.post("sites/", name=name, hosts=[f"{name}.*"], **fields)["id"]
    api.post(f"sites/{site}/publish/", reason="First")
    return site


def submit_to(pool, node, user):
    return pool.submit(user, f'requirements = Machine == "{pool.machine(node)}"')


def wait_for_revision(pool, nodes, revision):
    def advertised():
        machines = set(map(pool.machine, nodes))
        return {slot.get("PoolPolicyRevision") for slot in pool.slots() if slot["Machine"] in machines}

    wait_for(lambda: advertised() == {revision}, f"revision {revision} on {nodes}")


def wait_for_delivery(api, target, revision):
    wait_for(lambda: api.get(f"targets/{target['id']}/")["delivery"]["revision"] == revision, "the delivery")


@pytest.fixture(scope="module")
def tools(pool, server):
    """A folder that nodes can see, with the served script and this machine's curl, which the daemons' root may lack."""
    (tools := pool.folder / "tools").mkdir()
    curl = require_program("curl", "On Debian: apt-get install curl")
    for file in [curl, *re.findall(r"/\S+", subprocess.check_output(["ldd", curl], text=True))]:
        shutil.copy(file, tools / ("real-curl" if file == curl else Path(file).name))
    scripts = {
        "curl": f'#!/bin/sh\nexec {next(tools.glob("ld-*"))} --library-path {tools} {tools}/real-curl "$@"\n',
        "served": server.api().request("GET", "/pull/poolpolicy-pull").text,
        "poolpolicy-pull": f'#!/bin/sh\nPATH={tools}:$PATH exec {tools}/served "$@"\n',
    }
    for name, text in scripts.items():
        (tools / name).write_text(text)
        (tools / name).chmod(0o755)
    return tools


def add_pulling_node(pool, server, tools, node, token):
    """Returns the node's cron job."""
    home = pool.config_dir(node).parent
    (home / "token").write_text(token["token"])
    (home / "token").chmod(0o600)
    command = f"{tools}/poolpolicy-pull -t {home}/token -d {home}/copies"
    url = server.url + token["path"]
    pool.add_node(node, f"include command : {command} {url}\n", wait=False)
    return lambda: pool.run(*command.split(), "-r", url, host=node, check=False)


def test_each_way_of_delivery_changes_what_a_node_runs_and_rollback_restores_it(pool, server, sshd, repository, tools):
    api = server.api()
    nodes = ["folder", "ssh", "git", "pull"]
    site = api.post("sites/", name="Everywhere", hosts=[f"{node}.*" for node in nodes])["id"]
    api.post(f"sites/{site}/publish/", reason="Open")
    cron = add_pulling_node(pool, server, tools, "pull", api.post("pull-tokens/", site=site, name="pull"))
    for node in nodes[:3]:
        pool.add_node(node, wait=False)
    for node in nodes:
        pool.wait_for_node(node)
    api.post("targets/", site=site, kind="ssh", hosts=[sshd.host], path=str(pool.config_dir("ssh")))
    api.post("targets/", site=site, kind="folder", path=str(pool.config_dir("folder")))
    pushed = api.post("targets/", site=site, kind="git", url=sshd.url_of(repository), reconfig=False)

    def spread(revision):
        wait_for_delivery(api, pushed, revision)
        # What Puppet would do.
        pool.write_policy("git", git(repository, "show", f"main:{POLICY_FILE}"))
        pool.reconfig("git")
        refreshed = cron()
        assert (refreshed.returncode, refreshed.stderr) == (0, "")
        wait_for_revision(pool, nodes, revision)

    api.patch(f"sites/{site}/", denied_users=["alice"])
    spread(api.post(f"sites/{site}/publish/", reason="Not alice")["revision"])
    denied = [submit_to(pool, node, "alice") for node in nodes]
    pool.wait_until_running(*(submit_to(pool, node, "bob") for node in nodes))
    pool.wait_for_negotiation()
    assert [pool.status(job) for job in denied] == [IDLE] * 4

    spread(api.post(f"sites/{site}/rollback/", revision=1, reason="Alice again")["revision"])
    pool.wait_until_running(*denied)
    for node in nodes:
        pool.kill_host(node)


def test_a_delivery_happens_though_its_worker_was_killed(server, repository, tmp_path):
    api, hook_pid, killed = server.api(), tmp_path / "pid", tmp_path / "killed"
    hang_once = f"echo $$ >{hook_pid}; timeout 60 sh -c 'until [ -e {killed} ]; do sleep 0.1; done'; exit 1"
    add_hook(repository, "pre-receive", f"[ -e {killed} ] && exit; {hang_once}")
    target = api.post("targets/", site=published_site(api, "crash"), kind="git", url=str(repository), reconfig=False)

    worker = int(wait_for(lambda: hook_pid.exists() and hook_pid.read_text(), "the push to begin"))
    while (parent := int(subprocess.check_output(["ps", "-o", "ppid=", str(worker)]))) != server.process.pid:
        worker = parent
    os.kill(worker, signal.SIGKILL)
    killed.touch()
    assert api.get(f"targets/{target['id']}/")["delivery"]["state"] == "pending"

    wait_for_delivery(api, target, 1)
    assert "site crash" in git(repository, "show", f"main:{POLICY_FILE}")


def test_an_admin_sets_up_ssh_and_pulling_in_the_browser(server, sshd, page, tmp_path):
    site = published_site(server.api(), "browser")
    server.sign_in(page)
    page.goto(f"{server.url}/policy/targets/new/?site={site}")
    expect(page.get_by_label("Hosts")).to_be_hidden()
    page.get_by_label("Kind").select_option("git")
    page.get_by_label("Repository").fill("left behind")
    expect(page.get_by_text("once Puppet has pulled")).to_be_visible()
    page.get_by_label("Kind").select_option("ssh")
    expect(page.get_by_label("Repository")).to_be_hidden()
    page.get_by_label("Hosts").fill(f"{sshd.stranger},\n")
    page.get_by_label("Folder", exact=True).fill(str(tmp_path))
    page.get_by_role("button", name="Save").click()
    expect(page).to_have_url(f"{server.url}/sites/{site}/rollout/")
    wait_for(lambda: page.reload() and "Its host key is unknown" in page.inner_text("main"), "the refusal")
    assert not list(tmp_path.iterdir())
    page.get_by_role("link", name=sshd.stranger).click()
    expect(page.get_by_label("Hosts")).to_have_value(sshd.stranger)

    page.goto(f"{server.url}/sites/{site}/pulling/")
    page.get_by_label("Name").fill("rack 12")
    page.get_by_role("button", name="Create a token").click()
    bearer = {"Authorization": f"Bearer {page.inner_text('#secret')}"}
    url = page.inner_text("#config-line").split()[-1]
    assert "site browser" in page.request.get(url, headers=bearer).text()
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Revoke").click()
    expect(page.get_by_text("is revoked")).to_be_visible()
    assert page.request.get(url, headers=bearer).status == 401


# Last, since it stops the server.
def test_in_an_outage_a_pulling_node_keeps_its_policy_and_a_new_one_runs_nothing(pool, server, tools):
    api = server.api()
    token = api.post("pull-tokens/", site=published_site(api, "old", denied_users=["alice"]), name="outage")
    cron = add_pulling_node(pool, server, tools, "old", token)
    wait_for_revision(pool, ["old"], 1)
    server.process.terminate()
    server.process.wait()

    add_pulling_node(pool, server, tools, "new", token)
    assert "No whole reply" in cron().stderr
    started = pool.slots("old")[0]["DaemonStartTime"]
    pool.run("condor_restart", "-daemon", "startd", host="old")
    wait_for(lambda: any(slot["DaemonStartTime"] > started for slot in pool.slots("old")), "the startd to restart")
    pool.wait_for_node("new")

    refused = [submit_to(pool, "old", "alice"), submit_to(pool, "new", "bob")]
    pool.wait_until_running(submit_to(pool, "old", "bob"))
    pool.wait_for_negotiation()
    assert [pool.status(job) for job in refused] == [IDLE, IDLE]
