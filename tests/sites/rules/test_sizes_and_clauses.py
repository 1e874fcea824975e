"""Job sizes, values by prefix and the custom clause: what is refused when saved, and what why-idle says."""

import pytest

from sites.policy.site import SitePolicy, TierPolicy
from sites.render.pilots.forms import pool_forms, site_forms
from tests.jobs.ads import jobs, slot
from tests.sites.render.pilots import generated
from tests.sites.render.pilots.provisioners import elements
from tests.sites.services.everyday.people import post, published_site
from tests.sites.services.nodes import running
from tests.stored import add, change, read, store_poll


def answers(api, site, *requests):
    queue = [job for cluster, fields in enumerate(requests, 1) for job in jobs(cluster=cluster, **fields)]
    store_poll([running(site, slot("a", cpus=32, memory=64000))], queue)
    return [job["message"] if job["verdict"] == "never" else job["verdict"] for job in read(api, "jobs")["results"]]


def test_a_refused_job_is_told_the_limit_and_its_own_figure(api):
    site = published_site(api, "A", job_min_cpus=2, job_max_cpus=8, job_max_memory_mb=4096, job_max_minutes=30)
    fits = {"RequestCpus": 8, "memory": 4096, "MaxRuntime": 1800}
    others = [
        {"RequestCpus": 1},
        {"memory": "2 * 4096"},
        {"MaxRuntime": 1860},
        {"MaxRuntime": "undefined", "MaxWallTimeMins": 30},
    ]
    said = answers(api, site, fits, *(fits | each for each in others), {"RequestCpus": 2})
    assert (said[0], said[4]) == ("matches", "matches")
    assert "at least 2 cores and at most 8 cores, and it asks for 1 core" in said[1]
    assert "request_cpus = 2" in said[1]
    assert "at most 4 GB of memory, and it asks for 8 GB of memory" in said[2]
    assert "request_memory = 4096 MB" in said[2]
    assert ("and it asks for 31 min of run time" in said[3], "+MaxRuntime = 1800" in said[3]) == (True, True)
    assert "(stating none counts as 1 h), and it states none" in said[5]

    change(api, "pool", default_minutes=30)
    assert not read(api, f"{site['route']}/preview")["changed"]
    add(api, "pool/publish", reason="x")
    assert read(api, f"{site['route']}/preview")["jobs_gained"] == 1
    assert "job_min_cpus" in api.patch(f"/api/v1/{site['route']}/", {"job_min_cpus": 9}).json()


def test_a_value_that_ends_in_a_star_is_a_prefix(api):
    add(api, "tiers", name="t", mode="restricted", job_attribute="Purpose", job_values=["prod*", "test"])
    purposes = ['"prod"', '"prod-sim"', '"test"', '"testing"', '"Prod"', '"reprod"', 'strcat("prod", "x")']
    said = answers(api, published_site(api, "A", tier="t"), *({"Purpose": each} for each in purposes))
    assert [each == "matches" for each in said] == [True] * 3 + [False] * 4
    for value in ("*", "p*d", "prod**"):
        assert "job_values" in post(api, "tiers", name="u", mode="open", job_attribute="P", job_values=[value]).json()


def test_a_custom_clause_is_previewed_and_explained(api):
    site = published_site(api, "A", extra_start=' TARGET.Project == "a  b"\r\n || MY.TotalMemory < 100')
    assert site["extra_start"] == 'TARGET.Project == "a  b" || MY.TotalMemory < 100'
    admitted, refused = answers(api, site, {"Project": '"a  b"'}, {})
    assert (admitted, 'custom clause, `TARGET.Project == "a  b" ||' in refused, '+Project = "a  b"' in refused) == (
        "matches",
        True,
        True,
    )
    change(api, site["route"], extra_start="")
    assert read(api, f"{site['route']}/preview")["jobs_gained"] == 1


@pytest.mark.parametrize(
    "clause",
    [
        *(
            "true\nSTART = false",
            "true) || (true",
            'A == "$(START)"',
            'A == "x\ny"',
            "true // x",
            "true /* x */",
            'A == "\\n"',
            "'A' > 1",
        ),
        *(
            'MY.State == "Unclaimed"',
            "RemoteUser =?= undefined",
            "Memory > RequestMemory",
            "time() > 5",
            "random(2) == 1",
        ),
        *(
            'eval("State")',
            'MY["State"] == "x"',
            ".State",
            "[a = 1].a",
            "START",
            "slot1_State",
            "CurrentTime > 5",
            "self.State",
            "TARGET.CurrentTime > 5",
            "GPUs_Capability > 8",
        ),
        " && ".join(["A"] * 350),
    ],
)
def test_a_clause_that_could_inject_config_or_change_at_the_claim_is_refused(api, clause):
    assert list(post(api, "sites", name="A", extra_start=clause).json()) == ["extra_start"]


def test_provisioners_request_pilots_only_for_jobs_of_those_sizes_and_prefixes():
    tier = TierPolicy("t", "restricted", "Purpose", ("prod*",))
    policy = SitePolicy("k", "A", tier, job_min_cpus=2, job_max_memory_mb=100, job_max_minutes=30, default_minutes=60)
    fits = {"Purpose": "prod1", "RequestCpus": 2, "RequestMemory": 100, "MaxWallTimeMins": 30}
    queue = [
        fits | each for each in ({}, {"Purpose": "x"}, {"RequestCpus": 1}, {"RequestMemory": 101}, {"MaxRuntime": 1801})
    ]
    queue.append({name: value for name, value in fits.items() if name != "MaxWallTimeMins"})
    constraint = site_forms(policy, 1)["pyglidein-constraint"].splitlines()[-1]
    match = elements(pool_forms([(policy, 1)], 1, ["GLIDEIN_Site"])["glideinwms-frontend"]).find("match")
    by_frontend = [
        bool(eval(match.get("match_expr"), {}, {"job": job, "glidein": {"attrs": {"GLIDEIN_Site": "A"}}}))
        for job in queue
    ]
    assert (
        by_frontend == [generated.job_ad(job, constraint).eval("Requirements") for job in queue] == [True] + [False] * 5
    )
    assert {attr.get("name") for attr in match.find("job").iter("match_attr")} >= {
        name for job in queue for name in job
    }


def test_a_remedy_names_both_the_list_and_the_value_that_a_job_lacks(api):
    add(api, "tiers", name="t", mode="restricted", job_attribute="Purpose", job_values=["prod/*"], users=["ben"])
    unmarked, marked = answers(api, published_site(api, "A", tier="t"), {}, {"Purpose": '"prod/x"'})
    assert ('sk for access to A and set `+Purpose = "prod/"`' in unmarked, "set `" in marked) == (True, False)


def test_a_number_counts_as_true_in_a_clause_as_it_does_in_start(api):
    said = answers(api, published_site(api, "A", extra_start="TARGET.Urgent"), {"Urgent": 1}, {"Urgent": 0}, {})
    assert [each == "matches" for each in said] == [True, False, False]
