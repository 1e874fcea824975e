"""`usable_cores` against what a real negotiator and schedd then fill."""

import os
import random
from collections import Counter

import pytest

from tests.bench.pool import Pool
from tests.bench.waiting import wait_for
from tests.sites.nodes.preflight.lab import Lab, on
from tests.stored import read

TRIALS = int(os.environ.get("POOLPOLICY_TEST_TRIALS", 1))
STATIC = "NUM_CPUS = 8\nSLOT_TYPE_1 = cpus=1\nSLOT_TYPE_1_PARTITIONABLE = false\nNUM_SLOTS_TYPE_1 = 8"
BY_GIGABYTE = "MODIFY_REQUEST_EXPR_REQUESTMEMORY = quantize(RequestMemory, {1024})"
LAYOUTS = {
    "static": STATIC,
    "consumption policy": "NUM_CPUS = 8\nCONSUMPTION_POLICY = true\nCLAIM_PARTITIONABLE_LEFTOVERS = false",
    "partitionable": "NUM_CPUS = 8",
}


def filled(pool):
    """Returns the cores that run jobs, by machine."""
    return Counter(slot["Machine"] for slot in pool.slots() if slot["Activity"] == "Busy" for _ in range(slot["Cpus"]))


def test_nodes_that_round_or_judge_in_their_own_way_are_filled_as_foreseen(make_pool, api):
    lab = Lab(pool := make_pool(), api)
    nodes = {
        "modify": BY_GIGABYTE,
        "insist": f"MEMORY = 2500\n{BY_GIGABYTE}\nMUST_MODIFY_REQUEST_EXPRS = true",
        "consume": "CONSUMPTION_POLICY = true\nCONSUMPTION_MEMORY = quantize(target.RequestMemory, {2048})",
        "regexp": 'START = MY.DynamicSlot =?= true || regexp("^[5-8]$", string(MY.Cpus))',
        "eval": 'START = MY.DynamicSlot =?= true || eval("Cpus > 5")',
        "gpus": "",
        "sized": "",
        "factory": "",
    }
    devices = ["Capability=8.0", "Capability=6.1", "Capability=6.1", "Capability=8.0"]
    lab.add_sites(
        {n: {"config": f"NUM_CPUS = 8\n{text}", "gpus": devices * (n == "gpus")} for n, text in nodes.items()}
    )
    lines = {
        "gpus": "request_gpus = 1\nrequire_gpus = Capability >= 8",
        "sized": "request_cpus = isUndefined(TARGET.Cpus) ? 1 : min({TARGET.Cpus, 5})",
    }
    with pool.frozen("cm", "negotiator"):
        for node in nodes.keys() - {"factory"}:
            pool.submit(node, on(pool, node, lines.get(node, "")), count=2 if node == "sized" else 8)
        pool.submit("factory", on(pool, "factory", "max_idle = 2"), count=20)
        wait_for(lambda: len([job for job in pool.jobs() if job["Owner"] == "factory"]) == 2, "the factory")
        lab.poll()
    capacity = read(api, "capacity")
    foreseen = {pool.machine(site["name"]): site["usable_cores"] for site in capacity["sites"]}

    assert list(foreseen.values()) == [2, 3, 8, 2, 2, 4, 4, 8]
    assert capacity["unmaterialized_jobs"] == 18
    wait_for(lambda: filled(pool) == foreseen, "the nodes to fill")
    pool.wait_for_negotiation(3)
    assert filled(pool) == foreseen


def foreseen_and_filled(api, layout, rng):
    quotas = {name: rng.randint(2, 7) for name in ("group_a", "group_b", "group_c")} | {"group_a.sub": 2}
    config = [f"GROUP_NAMES = {', '.join(quotas)}", *(f"GROUP_QUOTA_{name} = {n}" for name, n in quotas.items())]
    config += [f"GROUP_ACCEPT_SURPLUS_group_c = {rng.random() < 0.5}", f"DB_LIMIT = {rng.randint(1, 5)}"]
    config += [f"MAX_JOBS_RUNNING = {(most_jobs := rng.choice([10, 100, 100]))}"]
    # A cycle that starts before the last one's slots are reported as claimed hands the same quota out again.
    config += ["NEGOTIATOR_INTERVAL = 6", "NEGOTIATOR_CYCLE_DELAY = 6"]
    kinds = [("ana", f"accounting_group = {name}") for name in quotas]
    kinds += [("ben", "concurrency_limits = db"), ("cy", ""), ("dee", "")]
    with Pool("\n".join(config)) as pool:
        for node in "abc":
            pool.add_node(node, config=LAYOUTS[layout], wait=False)
        for node in "abc":
            pool.wait_for_node(node)
        pool.run("condor_userprio", "-setceil", "cy@bench.test", str(rng.randint(1, 4)))
        # The negotiator reports a user's ceiling only once it has seen a job of theirs.
        pool.wait_until_running(pool.submit("eve"), pool.submit("cy"))
        pool.wait_for_negotiation()
        (lab := Lab(pool, api)).poll()
        with pool.frozen("cm", "negotiator"):
            for user, line in rng.sample(kinds, 4):
                cores = 1 if layout == "static" else rng.choice([1, 1, 2])
                pool.submit(user, f"{line}\nrequest_cpus = {cores}", count=rng.randint(3, 8))
            lab.poll()
        seen = []

        def has_settled():
            pool.wait_for_negotiation()
            seen.append(filled(pool).total() - 2)
            return seen[-2:] == [seen[-1]] * 2

        wait_for(has_settled, "the pool to settle", seconds=180)
        return read(api, "capacity")["usable_cores"], seen[-1], most_jobs == 10


@pytest.mark.slow
@pytest.mark.timeout(200 * TRIALS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_pools_with_quotas_and_limits_are_filled_as_foreseen(api, layout):
    figures = [foreseen_and_filled(api, layout, random.Random(f"{layout} {trial}")) for trial in range(TRIALS)]
    print(f"{layout}: foreseen and filled {figures}")
    if layout == "static":
        assert all(foreseen == real for foreseen, real, _ in figures)
    # Real pools fill partitionable slots past a quota. Where the schedd has room for few jobs, their sizes decide.
    assert all(foreseen <= real or is_schedd_small for foreseen, real, is_schedd_small in figures)
