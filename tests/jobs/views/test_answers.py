from tests.jobs.ads import jobs, slot
from tests.stored import add, publish, read, store_poll


def test_a_users_page_names_the_clause_of_a_nodes_own_start_that_refuses_them(api, client, admin):
    publish(api, add(api, "sites", name="A"))
    store_poll([slot("a", Start='TARGET.Owner != "alice"')], jobs())
    client.force_login(admin)
    refused, admitted = (client.get("/users/", {"name": name}).context["person"].sites[0] for name in ("alice", "bob"))
    assert (refused.answer, 'by `TARGET.Owner != "alice"`' in refused.why, admitted.answer) == ("no", True, "yes")


def test_a_tried_job_can_ask_for_a_custom_resource(api, client, admin):
    store_poll([slot("a", ioslot=2, TotalSlotioslot=2, MachineResources='"Cpus Memory Disk ioslot"')])
    job = {"user": "alice", "cpus": 1, "memory_mb": 100, "disk_mb": 100}
    assert read(api, "jobs/try", request_ioslot=2, **job)["verdict"] == "matches"
    assert read(api, "jobs/try", request_ioslot=3, **job)["message"].endswith("Lower `request_ioslot` to 2.")
    client.force_login(admin)
    assert 'name="request_ioslot"' in client.get("/jobs/try/").text
