"""Times a poll of several real schedds with one poll worker, and with two."""

import time

from benchmarks.live import fill, inside
from benchmarks.make_pool import make_pool
from tests.bench.pool import Pool
from tests.bench.server import Server
from tests.bench.stores import Postgres, Redis
from tests.faults.watched import stopped

SCHEDDS = 4


def main() -> None:
    slots, jobs = make_pool(slots=20_000, jobs=32_000, seed=1, now=int(time.time()))
    with Pool("CLASSAD_LIFETIME = 3600", daemons=["COLLECTOR"]) as pool, Postgres() as postgres, Redis() as redis:
        fill(pool, slots, jobs, SCHEDDS)
        env = {"POOLPOLICY_POLL_SECONDS": "3600", "DATABASE_URL": postgres.url, "REDIS_URL": redis.url}
        with Server(
            "--read-only", "--collector", pool.address, env=env | {"POOLPOLICY_COLLECTOR": pool.address}
        ) as server:
            inside(server, "wait_for_first_poll")
            # The poll itself runs in a process of ours, so the server's own worker is the second.
            with stopped(server.pid_of("poll")):
                alone = inside(server, "poll")
            helped = inside(server, "poll")
    for title, poll in (("One worker", alone), ("Two workers", helped)):
        print(f"{title}: {poll['jobs']:,} jobs in {poll['wall']:.1f} s, with {poll['cpu']:.1f} s of CPU in the first")


if __name__ == "__main__":
    main()
