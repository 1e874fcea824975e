"""Which jobs a node takes under our file."""

from sites.policy.site import TierPolicy
from sites.policy.who import NOBODY, Who
from tests.bench.condor_config import DOMAIN
from tests.bench.pool import IDLE
from tests.sites.rules.policies import PRODUCTION, RESTRICTED, site_file

ROOMY = "NUM_CPUS = 12"


def assert_admits(pool, *, admitted, refused):
    """Each job is a user, or a user and submit lines. The refused are queued first, so that they get first pick."""

    def submit(job):
        return pool.submit(job) if isinstance(job, str) else pool.submit(*job)

    refused_ids = {job: submit(job) for job in refused}
    pool.wait_until_running(*[submit(job) for job in admitted])
    pool.wait_for_negotiation()

    assert {job: pool.status(job_id) for job, job_id in refused_ids.items()} == dict.fromkeys(refused, IDLE)
    # Matched and then thrown off would look idle too.
    assert [job for job, job_id in refused_ids.items() if "LastMatchTime" in pool.job(job_id)] == []
    assert any(slot["State"] == "Unclaimed" and slot["Cpus"] for slot in pool.slots())


def test_allowed_users_are_matched_exactly_and_a_denial_wins(pool):
    allowed = Who.of("prod", f"alice@{DOMAIN}", "bob@elsewhere.test", "carol", "dave")
    denied = Who.of("carol", f"dave@{DOMAIN}", "prod@elsewhere.test")
    pool.add_node("n1", site_file(allowed_users=allowed, denied_users=denied), ROOMY)

    assert_admits(
        pool,
        admitted=["prod", "alice"],
        refused=["notprod2", "Prod", "pro", "Alice", "bob", "carol", "dave"],
    )


def test_a_name_that_grants_admits_only_the_home_domains_unless_it_says_any(pool):
    allowed = Who.of("alice", "bob@*", "carol@*").at_home((DOMAIN.upper(),))
    pool.add_schedd("far", "UID_DOMAIN = far.test")
    pool.add_node("n1", site_file(allowed_users=allowed, denied_users=Who.of("carol")), ROOMY)

    outsiders = [pool.submit(user, schedd="far") for user in ("alice", "carol")]
    pool.wait_until_running(pool.submit("bob", schedd="far"), schedd="far")
    assert_admits(pool, admitted=["alice", "bob"], refused=["carol"])

    assert ["LastMatchTime" in pool.job(job, "far") for job in outsiders] == [False, False]


def test_an_empty_user_list_admits_nobody(pool):
    nobody_qualifies = TierPolicy("closed", "restricted", "IsProduction", users=NOBODY)
    pool.add_node("n1", site_file(allowed_users=NOBODY), wait=False)
    pool.add_node("n2", site_file(tier=nobody_qualifies), wait=False)
    pool.add_node("open", site_file())
    pool.wait_for_node("n1")
    pool.wait_for_node("n2")

    def production_job_on(node):
        return "prod", f'{PRODUCTION}\nrequirements = Machine == "{pool.machine(node)}"'

    assert_admits(
        pool, admitted=[production_job_on("open")], refused=[production_job_on("n1"), production_job_on("n2")]
    )


def test_a_node_whose_start_is_a_or_b_stays_restricted_and_keeps_its_own_rule(pool):
    own_start = 'START = TARGET.Owner == "alice" || TARGET.Owner == "bob"'
    pool.add_node("n1", site_file(tier=RESTRICTED), f"{ROOMY}\n{own_start}")

    assert_admits(
        pool,
        admitted=[("alice", PRODUCTION), ("bob", PRODUCTION)],
        refused=[
            "alice",
            "bob",
            ("carol", PRODUCTION),
            ("alice", "+IsProduction = false"),
            ("alice", '+IsProduction = "true"'),
        ],
    )


def test_a_job_qualifies_with_one_of_the_values_and_one_of_the_users(pool):
    tier = TierPolicy("simulation", "restricted", "Purpose", ("pingu", "gen2"), Who.of("prod"))
    slot_attribute_of_the_same_name = 'Purpose = "pingu"\nSTARTD_ATTRS = Purpose'
    pool.add_node("n1", site_file(tier=tier), f"{ROOMY}\n{slot_attribute_of_the_same_name}")

    assert_admits(
        pool,
        admitted=[("prod", '+Purpose = "pingu"'), ("prod", '+Purpose = "gen2"')],
        refused=[
            "prod",
            ("prod", '+Purpose = "Pingu"'),
            ("prod", '+Purpose = "pingu2"'),
            ("prod", "+Purpose = true"),
            ("alice", '+Purpose = "pingu"'),
        ],
    )


def test_a_gpu_node_refuses_cpu_jobs_even_after_its_gpus_are_taken(pool):
    pool.add_node("gpu", site_file(gpu_jobs_only=True), ROOMY, gpus=1, wait=False)
    pool.add_node("cpu", site_file(gpu_jobs_only=True))
    pool.wait_until_running(pool.submit("alice", "request_gpus = 1"))
    assert [slot["GPUs"] for slot in pool.slots("gpu") if slot["State"] == "Unclaimed"] == [0]

    on_gpu_node = f'requirements = Machine == "{pool.machine("gpu")}"'
    assert_admits(pool, admitted=["bob"], refused=[("bob", on_gpu_node), ("bob", f"{on_gpu_node}\nrequest_gpus = 0")])
