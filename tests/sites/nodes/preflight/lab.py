"""Real daemons, with the product in this process. A test says when it polls and delivers."""

from django.utils import timezone

from jobs.services.results import analyse_snapshot
from poolpolicy.core.condor.daemons.client import read_pool
from poolpolicy.core.pool import polling
from sites.services.polls.readings import ask_daemons, read_what_is_due
from tests.bench.waiting import wait_for
from tests.stored import add, change, read


class Lab:
    def __init__(self, pool, api):
        self.pool, self.api, self.sites = pool, api, {}

    def poll(self):
        snapshot = polling.store(read_pool([self.pool.address], timeout=20), timezone.now())
        read_what_is_due(None, ask_daemons)
        analyse_snapshot(snapshot.token)

    def add_sites(self, nodes):
        """Starts a node for each name, with those arguments of `add_node`, in a site of its own."""
        for node, options in nodes.items():
            self.pool.add_node(node, wait=False, **options)
            self.sites[node] = f"sites/{add(self.api, 'sites', name=node, hosts=[f'{node}.*'])['id']}"
        for node in nodes:
            self.pool.wait_for_node(node)
        self.poll()

    def route(self, node):
        return self.sites.get(node, "pool")

    def preview(self, node, **fields):
        change(self.api, self.route(node), **fields)
        return read(self.api, f"{self.route(node)}/preview")

    def post(self, node, action, **fields):
        return self.api.post(f"/api/v1/{self.route(node)}/{action}/", {"reason": "A test", **fields})

    def publish(self, node, accept_obstacles=False, **fields):
        change(self.api, self.route(node), **fields)
        return add(self.api, f"{self.route(node)}/publish", reason="A test", accept_obstacles=accept_obstacles)

    def file(self, node, kind="condor"):
        return self.api.get(f"/api/v1/{self.route(node)}/config/", {"for": kind}).text

    def deliver(self, *nodes):
        for node in nodes:
            self.pool.write_policy(node, self.file(node))
            self.pool.reconfig(node)
        for node in nodes:
            wanted = {self.rollout(node)["revision"]}
            wait_for(lambda n=node, w=wanted: {s.get("PoolPolicyRevision") for s in self.pool.slots(n)} == w, node)
        self.poll()

    def deliver_pool(self, kind, host="cm"):
        self.pool.write_policy(host, self.file("pool", kind), f"zz-poolpolicy-{kind}.conf")
        self.pool.reconfig(host)
        stamp = f"PoolPolicyRevisionOf{kind} == {self.rollout('pool')['revision']}"
        query = ("condor_status", f"-{kind}", "-constraint", f'Machine == "{self.pool.machine(host)}" && {stamp}')
        wait_for(lambda: self.pool.ads(*query), f"the {kind} to show its file")
        self.poll()

    def rollout(self, node):
        return read(self.api, f"{self.route(node)}/rollout")

    def state(self, node):
        [shown] = self.rollout(node)["nodes"]
        return shown["state"], shown["detail"]


def on(pool, node, lines=""):
    """Returns the submit lines of a job that can run on that node alone."""
    return f'requirements = Machine == "{pool.machine(node)}"\n{lines}'
