"""One file gives each kind of node, and the pilots of each entry, a policy of its own."""

import pytest

from tests.bench.pool import IDLE
from tests.bench.waiting import wait_for
from tests.sites.nodes.preflight.lab import Lab, on
from tests.sites.render.pilots import generated
from tests.sites.render.pilots.provisioners import PilotPool
from tests.sites.services.everyday.people import published_site
from tests.stored import add, read

CLASSES = [
    {"name": "gpu", "min_gpus": 1, "overrides": {"allowed_users": ["gina"]}},
    {
        "name": "big",
        "min_memory_mb": 10_000,
        "overrides": {"job_min_memory_mb": 2000, "layout": "static", "memory_mb": 8000},
    },
]


def test_one_file_gives_a_gpu_node_a_big_node_and_a_plain_node_three_policies(pool, api):
    lab, nodes = Lab(pool, api), {"gpu": {"gpus": 1}, "big": {"config": "MEMORY = 16000"}, "plain": {}}
    lab.sites = dict.fromkeys(nodes, f"sites/{add(api, 'sites', name='Mixed', hosts=['*'])['id']}")
    lab.publish("gpu", denied_users=["eve"], job_max_cpus=1, classes=CLASSES)
    # None of them has been polled.
    for node, options in nodes.items():
        pool.add_node(node, lab.file(node), wait=False, **options)
    assert [len(pool.wait_for_node(node)) for node in ("gpu", "plain")] == [1, 1]
    wait_for(lambda: [slot["Memory"] for slot in pool.slots("big")] == [4000, 4000], "the layout of the class")

    large = "request_memory = 2000"
    refused = [
        ("alice", "gpu", ""),
        ("alice", "big", ""),
        ("eve", "big", large),
        ("alice", "plain", "request_cpus = 2"),
    ]
    taken = [("gina", "gpu", ""), ("bob", "big", large), ("bob", "plain", "")]
    idle, running = ([pool.submit(user, on(pool, *rest)) for user, *rest in some] for some in (refused, taken))
    pool.wait_until_running(*running)
    pool.wait_for_negotiation()
    assert {pool.status(job) for job in idle} == {IDLE}

    lab.poll()
    shown = {
        each["name"].partition(".")[0]: (each["node_class"], each["state"]) for each in lab.rollout("gpu")["nodes"]
    }
    assert shown == {"gpu": ("gpu", "current"), "big": ("big", "current"), "plain": ("", "current")}
    answers = read(api, "jobs")["results"]
    assert {job["verdict"] for job in answers} == {"never"} and len(answers) == 4


@pytest.mark.slow
def test_pilots_of_two_entries_get_two_policies_from_every_form(api):
    classes = [{"name": "cards", "entries": ["*_GPU"], "overrides": {"allowed_users": ["gina@lab"]}}]
    site = published_site(api, "Mixed", denied_users=["eve"], classes=classes)

    def file(route, form):
        return api.get(f"/api/v1/{route}/config/", {"for": form}).text

    forms = {
        "file": file("pilots", "condor"),
        "entry": file(site["route"], "glideinwms-entry"),
        "frontend": file("pilots", "glideinwms-frontend"),
    }
    queue = [{"Owner": user, "User": f"{user}@lab"} for user in ("alice", "gina", "eve")]
    with PilotPool() as pilots:
        for entry in ("cpu", "gpu"):
            config = f'GLIDEIN_Entry_Name = "ce1_{entry}"\nSTARTD_ATTRS = $(STARTD_ATTRS) GLIDEIN_Entry_Name'
            for form, text in forms.items():
                pilots.add_glideinwms(f"{form}-{entry}", "Mixed", config=config, **{form: text})
            pilots.add_pyglidein_2(f"hook-{entry}", "Mixed", hook=file("pilots", "pyglidein"), config=config)
        for form in (*forms, "hook"):
            admitted = [generated.admitted(pilots.slot_text(f"{form}-{entry}"), queue) for entry in ("cpu", "gpu")]
            assert admitted == [{0, 1}, {1}], form

        refused, taken = (pilots.submit("alice", on(pilots, f"file-{entry}")) for entry in ("gpu", "cpu"))
        pilots.wait_until_running(taken)
        pilots.wait_for_negotiation()
        assert pilots.status(refused) == IDLE
