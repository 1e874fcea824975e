"""The main job, with real daemons, on a database that release a57ffbb wrote."""

from tests.bench.pool import IDLE, POLICY_FILE
from tests.bench.waiting import wait_for
from tests.promises.release import ANSWERS, api_of, install

SITE = "sites/1"


def test_an_edit_is_previewed_published_obeyed_confirmed_and_audited(pool, make_server, tmp_path):
    # The node runs the file that the release delivered to it.
    pool.add_node("n1", ANSWERS[f"{SITE}/config/?for=condor"])
    server = make_server("--collector", pool.address, env=install(tmp_path))
    admin, coordinator = api_of(server), api_of(server, "limited")
    admin.patch("targets/1/", path=str(pool.config_dir("n1")))
    banned_earlier = pool.submit("analysis09")
    wait_for(lambda: admin.get("jobs/?owner=analysis09&verdict=never")["count"], "a poll of the real pool")

    coordinator.patch(f"{SITE}/", denied_users=["carol"])
    preview = coordinator.get(f"{SITE}/preview/")
    assert (preview["jobs_gained"], pool.status(banned_earlier)) == (1, IDLE)
    revision = coordinator.post(f"{SITE}/publish/", reason="Ban carol", digest=preview["digest"])["revision"]

    assert revision > ANSWERS[f"{SITE}/rollout/"]["revision"]
    wait_for(lambda: admin.get(f"{SITE}/rollout/")["nodes_current"] == 1, "the poll to confirm the node")
    assert (pool.config_dir("n1") / POLICY_FILE).read_text() == admin.request("GET", f"{SITE}/config/").text
    banned = pool.submit("carol")
    pool.wait_until_running(banned_earlier)
    pool.wait_for_negotiation()
    assert pool.status(banned) == IDLE
    entries = admin.get("audit/?actor=limited")["results"]
    assert [(entry["action"], entry["reason"]) for entry in entries if entry["reason"]][:2] == [
        ("publish", "Ban carol"),
        ("publish", "Ban analysis09"),
    ]
