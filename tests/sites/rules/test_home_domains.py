"""Which domains a name without one stands for."""

import pytest

from poolpolicy.core.condor.ads.table import AdTable
from poolpolicy.core.condor.daemons import client as daemons
from sites.services.polls.home_domains import learn_home_domains
from tests.bench.condor_config import DOMAIN
from tests.bench.ports import reserve_port
from tests.bench.waiting import wait_for
from tests.stored import add, change, publish, read


def reading(domain, **more):
    jobs = [{"User": f'"alice@{domain}"', daemons.SCHEDD_COLUMN: '"s1"'}]
    schedds = AdTable.from_ads([{"Name": '"s1"'}])
    return daemons.PoolReading(collector="cm", schedds=schedds, jobs=AdTable.from_ads(jobs), **more)


def test_the_first_poll_takes_the_domains_of_the_pools_own_schedds_though_they_have_no_job(pool, api):
    pool.add_schedd("second", "UID_DOMAIN = Second.test")
    its_own = f"COLLECTOR_HOST = 127.0.0.1:{reserve_port()}"
    pool._start_host("visitor", ["SCHEDD"], f"UID_DOMAIN = far.test\n{its_own}\nFLOCK_TO = {pool.address}")
    wait_for(lambda: pool.run("condor_q", host="visitor", check=False).returncode == 0, "the visitor")
    pool.submit("alice", schedd="visitor")
    wait_for(lambda: len(pool.ads("condor_status", "-schedd")) == 3, "the visitor to flock")
    assert read(api, "pool")["home_domains"] is None

    learn_home_domains(daemons.read_pool([pool.address], timeout=20))

    assert read(api, "pool")["home_domains"] == [DOMAIN, "second.test"]
    assert read(api, "audit")["results"][0]["changes"] == {"home_domains": [None, [DOMAIN, "second.test"]]}
    assert read(api, "pending")["count"] == 0


def test_a_poll_with_a_silent_schedd_fills_nothing(api):
    learn_home_domains(reading("lab", failures=(daemons.Failure("schedd", "s2", "Silent."),)))
    assert read(api, "pool")["home_domains"] is None


@pytest.mark.parametrize("chosen", [None, ["mine.test"]])
def test_later_polls_leave_what_a_person_chose(api, chosen):
    learn_home_domains(reading("lab"))
    change(api, "pool", home_domains=chosen)
    learn_home_domains(reading("intruder"))
    assert read(api, "pool")["home_domains"] == chosen


def test_only_a_site_that_grants_to_a_bare_name_becomes_pending_and_a_rollback_keeps_the_domains(api):
    lists = {"Bare": {"allowed_users": ["alice"]}, "Full": {"allowed_users": ["bob@*"], "denied_users": ["eve"]}}
    sites = [add(api, "sites", name=name, **fields) for name, fields in lists.items()]
    for site in sites:
        publish(api, site)

    learn_home_domains(reading("lab"))

    [pending] = read(api, "pending")["results"]
    assert pending["name"] == "Bare"
    assert "a user of lab, and no longer of any domain" in pending["changes"][0]
    publish(api, sites[0])
    add(api, f"sites/{sites[0]['id']}/rollback", revision=1, reason="test")
    assert read(api, "pending")["count"] == 0
