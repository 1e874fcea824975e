"""Render site policies, and put them on a running node."""

from sites.policy import stamps
from sites.policy.site import SitePolicy, TierPolicy
from sites.render.node_file import render_site
from tests.bench.waiting import wait_for

RESTRICTED = TierPolicy("restricted", "restricted", "IsProduction")
PREFERRED = TierPolicy("preferred", "preferred", "IsProduction")
PRODUCTION = "+IsProduction = true"


def site_file(revision=1, **fields):
    """Revisions after the first follow one that was preferred, which is the hardest tier to leave."""
    earlier = [SitePolicy(key="k1", name="Lake Side", tier=PREFERRED)] * (revision > 1)
    return render_site(SitePolicy(key="k1", name="Lake Side", **fields), revision, earlier)


def republish(pool, node, revision, **fields):
    """Replace the node's policy, and wait until all its slots advertise the new one."""
    pool.write_policy(node, site_file(revision, **fields))
    pool.reconfig(node)
    wait_for(lambda: {slot.get(stamps.REVISION) for slot in pool.slots(node)} == {revision}, f"revision {revision}")


def assert_still_on_first_run(pool, *job_ids):
    running = {slot.get("JobId") for slot in pool.slots() if slot["Activity"] in ("Busy", "Retiring")}
    assert running >= set(job_ids)
    for job_id in job_ids:
        job = pool.job(job_id)
        assert (job["JobStatus"], job["NumShadowStarts"]) == (2, 1)
