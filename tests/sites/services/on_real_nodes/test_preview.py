"""The preview foretells what the pool then does."""

from tests.bench.pool import IDLE
from tests.bench.waiting import wait_for
from tests.sites.rules.policies import PRODUCTION, assert_still_on_first_run


def test_the_jobs_said_to_gain_or_lose_a_site_are_the_ones_that_do(pool, make_site):
    site = make_site("mesa", "NUM_CPUS = 10", denied_users=["bob"])
    # Another site, which is full, so that a job which fits there waits and is not stranded.
    other = make_site("dune", "NUM_CPUS = 1", delivered=False)
    site.publish()
    other.run("erin")
    # Busy, so that the jobs which it admits are idle at the preview. Its claim fits none of them afterwards.
    filler = site.run("erin", "request_cpus = 10")
    either = f'requirements = member(Machine, {{"{site.machine}", "{other.machine}"}})'
    gains = site.submit("bob", PRODUCTION)
    keeps = site.submit("alice", PRODUCTION)
    stranded = site.submit("alice")
    loses = site.submit("carol", either)
    never_had = site.submit("bob")
    too_big = site.submit("bob", f"{PRODUCTION}\nrequest_memory = 100000")
    wait_for(lambda: site.explanation(too_big), "a poll to see every job")

    site.api.patch(site.route, tier="restricted", denied_users=[])
    preview = site.api.get(f"{site.route}preview/")

    said = {name: {job["job_id"] for job in preview[name]} for name in ("gained", "lost", "stranded", "not_admitted")}
    assert said == {"gained": {gains}, "lost": {stranded, loses}, "stranded": {stranded}, "not_admitted": {filler}}
    assert [preview[f"jobs_{name}"] for name in ("gained", "lost", "stranded")] == [1, 2, 1]

    site.apply("publish", digest=preview["digest"])
    assert_still_on_first_run(pool, filler)
    pool.remove(filler)
    pool.wait_until_running(gains, keeps)
    pool.wait_for_negotiation()
    assert [pool.status(job_id) for job_id in (stranded, loses, never_had, too_big)] == [IDLE] * 4

    # Only the policy kept them out: the old one lets in exactly those that were said to lose the site.
    site.apply("rollback", revision=1)
    pool.wait_until_running(stranded, loses)
    pool.wait_for_negotiation()
    assert [pool.status(job_id) for job_id in (never_had, too_big)] == [IDLE] * 2
