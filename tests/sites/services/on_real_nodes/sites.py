"""A site of one real node, driven through the real server's API."""

from tests.bench.waiting import wait_for


class LiveSite:
    def __init__(self, pool, api, node, config="", *, delivered=True, **fields):
        self.pool, self.api, self.node, self.machine = pool, api, node, pool.machine(node)
        pool.add_node(node, config=config, wait=False)
        self.id = api.post("sites/", name=node.title(), hosts=[f"{node}.*"], **fields)["id"]
        self.route = f"sites/{self.id}/"
        if delivered:
            api.post("targets/", site=self.id, kind="folder", path=str(pool.config_dir(node)))
        wait_for(lambda: self.rollout()["nodes_total"] == 1, f"the server to see {node}")

    def rollout(self):
        return self.api.get(f"{self.route}rollout/")

    def publish(self, **fields):
        self.api.patch(self.route, **fields)
        return self.apply("publish")

    def apply(self, action, **fields):
        """Make a revision, and wait until the node advertises it."""
        self.wait_for_master()
        revision = self.api.post(f"{self.route}{action}/", reason="A test", **fields)["revision"]
        wait_for(lambda: self.advertised("PoolPolicyRevision") == {revision}, f"revision {revision} on {self.node}")
        return revision

    def wait_for_master(self):
        """A command that is sent before it reports has to wait for a retry."""
        self.pool.wait_for_masters(self.node)

    def advertised(self, attribute):
        return {slot.get(attribute) for slot in self.pool.slots(self.node)}

    def submit(self, user, lines=""):
        """A job that can run here alone."""
        return self.pool.submit(user, f'requirements = Machine == "{self.machine}"\n{lines}')

    def run(self, user, lines=""):
        job_id = self.submit(user, lines)
        self.pool.wait_until_running(job_id)
        return job_id

    def explanation(self, job_id):
        """What why-idle says of the job, or nothing before a poll has seen it."""
        return next((job for job in self.api.get("jobs/")["results"] if job["job_id"] == job_id), {})
