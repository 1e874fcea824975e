"""A source, a shared account, a ban, a cap and a vacate, with the real server on a real pool."""

import os
import time
from datetime import UTC, datetime

import pytest

from tests.bench.condor_config import DOMAIN
from tests.bench.pool import IDLE, RUNNING, SLEEP_JOB, Pool
from tests.bench.server import Server
from tests.bench.waiting import wait_for
from tests.sites.rules.policies import assert_still_on_first_run
from tests.sites.services.on_real_nodes.conftest import make_site

__all__ = ["make_site"]


@pytest.fixture(scope="module")
def pool():
    config = f"TRUST_DOMAIN = {DOMAIN}\nSCHEDD.SEC_DEFAULT_AUTHENTICATION_METHODS = FS, CLAIMTOBE, IDTOKENS\n"
    with Pool(config) as pool:
        yield pool


@pytest.fixture(scope="module")
def server(pool):
    env = {"POOLPOLICY_SYNC_SECONDS": "2", "POOLPOLICY_PERSON_ATTRIBUTE": "AuthTokenSubject"}
    with Server("--collector", pool.address, env=env) as server:
        server.api().post(
            "targets/", site=None, kind="folder", path=str(pool.config_dir("cm")), **{"for": "negotiator"}
        )
        yield server


def wait_until_refused(site, job_id, reason):
    wait_for(lambda: site.explanation(job_id).get("reason") == reason, f"why-idle to say {reason} of {job_id}")
    site.pool.wait_for_negotiation()
    assert site.pool.status(job_id) == IDLE


def enforced(api, **fields):
    route = f"blocks/{api.post('blocks/', reason='A test', **fields)['id']}/"
    wait_for(lambda: api.get(route)["enforced"], "the block to be enforced")
    return route


def soon(seconds):
    return str(datetime.fromtimestamp(time.time() + seconds, UTC))


def test_a_name_in_the_source_runs_a_job_while_a_draft_stays_unpublished(pool, server, make_site, tmp_path):
    (source := tmp_path / "members.csv").write_text("name,user\nAna,ana\n")
    server.api().post("groups/", name="crew", members=["ana"], source=str(source))
    site = make_site("fed")
    site.publish(allowed_users=["group:crew"])
    server.api("coordinator").patch(site.route, denied_users=["ben"])
    wait_until_refused(site, job_id := site.submit("ben"), "policy")

    source.write_text("name,user\nAna,ana\nBen,ben\n")
    pool.wait_until_running(job_id)
    assert site.api.get(f"{site.route}preview/")["changes"] == ["Denied users gain ben."]


def test_two_people_on_one_account_get_different_answers_and_neither_can_forge(pool, make_site):
    folder = pool.folder / "cm"
    site = make_site("grid")
    site.publish(allowed_users=[f"token:{DOMAIN}#shared@ana", "vo:cms"])
    forgery = f'+AuthTokenSubject = "shared@ana"\n+AuthTokenIssuer = "{DOMAIN}"\n+x509UserProxyVOName = "cms"'

    def submit(person, lines=""):
        (tokens := folder / f"tokens-{person}").mkdir(exist_ok=True)
        (tokens / "token").write_text(pool.run("condor_token_create", "-identity", f"shared@{person}").stdout)
        (tokens / "token").chmod(0o600)
        os.chown(tokens / "token", pool._uid("shared"), -1)
        variables = [f"_CONDOR_SEC_TOKEN_DIRECTORY={tokens}", "_CONDOR_SEC_CLIENT_AUTHENTICATION_METHODS=IDTOKENS"]
        command = ("env", *variables, "condor_submit", "-terse", "-")
        return pool.run(*command, user="shared", stdin=f"{SLEEP_JOB}{lines}\nqueue\n").stdout.split()[0]

    refused = [submit("ben"), submit("ben", forgery), site.submit("shared", forgery)]
    pool.wait_until_running(admitted := submit("ana"))
    for job_id in refused:
        wait_until_refused(site, job_id, "policy")
    assert {pool.job(job_id)["Owner"] for job_id in (admitted, *refused)} == {"shared"}
    assert [site.explanation(job_id)["person"] for job_id in refused] == ["shared@ben", "shared@ben", "shared"]


def test_a_ban_reaches_a_node_by_its_file_and_a_pilot_by_the_negotiator_and_ends(pool, make_site):
    node, pilot = make_site("home", "NUM_CPUS = 4"), make_site("away", delivered=False)
    node.publish()
    running, ban = node.run("mallory"), enforced(node.api, user="mallory", minutes=60)
    wait_for(lambda: None not in node.advertised("PoolPolicyBanRule"), "the node to have the ban")
    revision = node.api.get("pool/revisions/")["results"][0]["revision"]
    wait_for(
        lambda: pool.ads("condor_status", "-negotiator")[0].get("PoolPolicyRevisionOfNegotiator") == revision,
        "the negotiator",
    )
    refused = [site.submit("mallory") for site in (node, pilot)]
    pilot.run("ana")
    for job_id in refused:
        wait_until_refused(node, job_id, "blocked")
    assert node.api.get(ban)["running_jobs"] == 1

    expires = time.time() + 8
    node.api.post("blocks/", user="mallory", reason="Nearly", expires=soon(9))
    node.api.request("DELETE", ban)
    pool.wait_until_running(*refused)
    assert min(pool.job(job_id)["JobStartDate"] for job_id in refused) >= expires
    assert_still_on_first_run(pool, running)


def test_a_cap_holds_a_user_to_its_cores_and_the_earlier_ceilings_return(pool, make_site):
    site = make_site(
        "wide", "NUM_CPUS = 5\nSLOT_TYPE_1 = cpus=1\nSLOT_TYPE_1_PARTITIONABLE = false\nNUM_SLOTS_TYPE_1 = 5"
    )
    pool.run("condor_userprio", "-setceil", f"cy@{DOMAIN}", "3")

    def ceilings():
        lines = pool.run("condor_userprio", "-allusers", "-negotiator", "-af", "Name", "Ceiling").stdout.splitlines()
        return [dict(map(str.split, lines)).get(f"{name}@{DOMAIN}") for name in ("cy", "dee")]

    def running():
        return sum(job["JobStatus"] == RUNNING for job in pool.jobs())

    caps = [enforced(site.api, user=user, max_cores=1, minutes=60) for user in ("cy", f"dee@{DOMAIN}")]
    pool.submit("cy", count=5)
    wait_for(running, "one job to run")
    pool.wait_for_negotiation(3)
    assert (running(), ceilings()) == (1, ["1", "1"])

    site.api.post("blocks/", user="cy", max_cores=2, reason="Nearly", expires=soon(6))
    for cap in caps:
        site.api.request("DELETE", cap)
    wait_for(lambda: ceilings() == ["3", "-1"] and running() >= 3, "the earlier ceilings")


def test_a_block_evicts_only_if_asked_and_says_when_the_machine_is_empty(pool, make_site):
    site, spared = make_site("hot", "MaxJobRetirementTime = 100000"), make_site("cool")
    job_id, other = site.run("ana"), spared.run("ana")
    gentle = enforced(site.api, machine=site.machine, minutes=60)
    wait_for(lambda: site.api.get(gentle)["running_jobs"] == 1, "the block to count the job")
    asked = {"machine": site.machine, "minutes": 60, "vacate_after_minutes": 0}
    assert site.api.post("blocks/?dry_run=true", reason="x", **asked)["running_users"] == {f"ana@{DOMAIN}": 1}
    assert_still_on_first_run(pool, job_id)

    vacating = enforced(site.api, **asked)
    pool.wait_for_status(job_id, IDLE)
    wait_for(lambda: site.api.get(gentle)["empty_since"], "the machine to be empty")
    [entry] = site.api.get("audit/?action=vacate")["results"]
    assert f"#{job_id} of ana" in entry["changes"]["jobs"][0][0]
    assert_still_on_first_run(pool, other)

    for route in (gentle, vacating):
        site.api.request("DELETE", route)
    pool.wait_until_running(job_id)
