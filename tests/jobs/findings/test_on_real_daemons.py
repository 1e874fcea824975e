"""A black hole on a real pool, watched by the real server."""

import socket
import subprocess
import sys

from tests.bench.receiver import Receiver
from tests.bench.server import MANAGE
from tests.bench.waiting import wait_for
from tests.sites.nodes.preflight.lab import on


def test_only_the_node_that_fails_every_job_is_found_told_once_and_resolved_by_its_block(pool, server, page):
    for node, config in {"good": "", "quick": "", "sick": "USER_JOB_WRAPPER = /bin/false"}.items():
        pool.add_node(node, config=config, wait=False)
    api = server.api()
    # This socket takes connections and never answers.
    with Receiver() as receiver, socket.create_server(("127.0.0.1", 0)) as hung:
        for number in range(5):
            api.post("webhooks/", url=f"http://127.0.0.1:{hung.getsockname()[1]}/{number}")
        secret = api.post("webhooks/", url=receiver.url, events=["finding.opened", "finding.resolved"])["secret"]
        pool.submit("brief", on(pool, "quick", "arguments = 0"), count=30)
        first = pool.submit("alice", f'requirements = Machine != "{pool.machine("quick")}"', count=34)

        [finding] = wait_for(lambda: api.get("findings/")["results"], "a finding", seconds=120)
        assert (finding["kind"], finding["subject"]) == ("black_hole", pool.machine("sick"))
        wait_for(lambda: receiver.received, "the webhook", seconds=8)
        wait_for(lambda: not pool.ads("condor_q", "brief"), "the short jobs to end")

        server.sign_in(page, "coordinator")
        page.get_by_role("button", name="Block it for a day").click()
        wait_for(lambda: len(receiver.received) > 1, "the finding to resolve")
        told = [(each["type"], each["data"]["subject"]) for each in receiver.verified(secret)]
        assert told == [("finding.opened", pool.machine("sick")), ("finding.resolved", pool.machine("sick"))]
        assert api.get("findings/")["results"] == []

    def why(job_id):
        env = server.env | {"POOLPOLICY_SERVER": server.url, "POOLPOLICY_TOKEN": token}
        return subprocess.run([sys.executable, MANAGE, "why", job_id], env=env, capture_output=True, text=True)

    token, hopeless = server.manage("token", "alice", "--role", "user"), pool.submit("alice", "request_memory = 99999")
    other = pool.submit("bob", "request_memory = 99999")
    wait_for(lambda: api.get("jobs/?owner=bob")["count"], "a poll")
    running = next(job for job in pool.jobs() if job["JobStatus"] == 2 and "good" in job["RemoteHost"])
    assert "request_memory" in why(hopeless).stdout and why(other).returncode == 1
    assert pool.machine("good") in why(f"{first.partition('.')[0]}.{running['ProcId']}").stdout
