"""A blocked machine gets no new match, keeps its job, and works again when the block ends."""

import time
from datetime import UTC, datetime

import pytest

from tests.bench.pool import IDLE
from tests.bench.waiting import wait_for
from tests.sites.rules.policies import assert_still_on_first_run


def block(site, /, **fields):
    """Returns its route, once the negotiator has it."""
    added = site.api.post("blocks/", reason="Bad disk", **fields)
    revision = site.api.get("pool/revisions/")["results"][0]["revision"]

    def negotiator_has_it():
        return site.pool.ads("condor_status", "-negotiator")[0]["PoolPolicyRevisionOfNegotiator"] == revision

    wait_for(negotiator_has_it, "the negotiator to have the block")
    return f"blocks/{added['id']}/"


def wait_until_explained(site, job_id):
    wait_for(lambda: site.explanation(job_id).get("reason") == "blocked", f"why-idle to name the block of {job_id}")
    assert "Bad disk" in site.explanation(job_id)["message"]


@pytest.mark.parametrize("delivered", [True, False], ids=["a node with our file", "a node that never gets it"])
def test_a_blocked_machine_gets_no_new_match_until_the_block_expires(pool, make_site, delivered):
    site = make_site("bay" if delivered else "isle", delivered=delivered)
    running = site.run("alice")
    if delivered:
        site.wait_for_master()
        site.api.post(f"{site.route}publish/", reason="Open to all")

    long_block = block(site, machine=site.machine, minutes=60)
    if delivered:
        wait_for(lambda: None not in site.advertised("PoolPolicyBlockRule"), "the node to have the block")
    refused = site.submit("bob")
    wait_until_explained(site, refused)
    pool.wait_for_negotiation()
    assert pool.status(refused) == IDLE

    # The checks above take as long as they need; only now does a block that is about to expire take over.
    expires = int(time.time()) + 8
    site.api.post("blocks/", machine=site.machine, reason="Nearly", expires=str(datetime.fromtimestamp(expires, UTC)))
    assert site.api.request("DELETE", long_block).status_code == 204
    pool.wait_until_running(refused)
    assert pool.job(refused)["JobStartDate"] >= expires
    assert_still_on_first_run(pool, running)
    assert delivered or site.advertised("PoolPolicyRevision") == {None}


def test_pausing_a_site_stops_its_pilots_and_no_others_until_it_is_lifted(pool, make_site):
    pilot = 'GLIDEIN_Site = "{}"\nGLIDEIN_ToDie = 4000000000\nSTARTD_ATTRS = GLIDEIN_Site GLIDEIN_ToDie'
    paused = make_site("peak", pilot.format("Peak"), delivered=False)
    other = make_site("vale", pilot.format("Vale"), delivered=False)

    pause = block(paused, site=paused.id, minutes=60)
    refused = paused.submit("bob")
    other.run("carol")
    wait_until_explained(paused, refused)
    pool.wait_for_negotiation()
    assert pool.status(refused) == IDLE

    assert paused.api.request("DELETE", pause).status_code == 204
    pool.wait_until_running(refused)
