"""Times large changes on a running server, and an urgent block that is made during each."""

import argparse
import json
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from tests.bench.pool import Pool
from tests.bench.server import Api, Server

MAX_BLOCK_SECONDS = 2


def seconds_of(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def with_block(api: Api, site: int, title: str, delay: float, action: Callable[[], object]) -> bool:
    """Prints a row of the table. Returns whether the block was quick enough."""
    with ThreadPoolExecutor() as threads:
        whole = threads.submit(seconds_of, action)
        time.sleep(delay)
        block = seconds_of(lambda: api.post("blocks/", site=site, minutes=60, reason="Urgent"))
        print(f"| {title} | {whole.result():.1f} | {block:.2f} |")
    return block < MAX_BLOCK_SECONDS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=250, help="that use the published group")
    parser.add_argument("--applied", type=int, default=2000, help="sites in the file of the dry run")
    options = parser.parse_args()
    settings = {"POOLPOLICY_POLL_SECONDS": "3600"}
    with Pool() as pool, Server("--collector", pool.address, env=settings) as server:
        api = server.api()
        group = f"groups/{api.post('groups/', name='shared', members=['alice'])['id']}/"
        ids = [api.post("sites/", name=f"Site {n}", allowed_users=["group:shared"])["id"] for n in range(options.sites)]
        one_by_one = seconds_of(lambda: [api.post(f"sites/{pk}/publish/", reason="First") for pk in ids])
        print("| Change | Takes (s) | A block meanwhile (s) |\n|---|--:|--:|")
        print(f"| Publishing one site, on average | {one_by_one / len(ids):.2f} | |")

        api.patch(group, members=["alice", "bob"])
        digest = api.get(f"{group}preview/")["digest"]
        title = f"Publishing a group that {options.sites:,} sites use"
        met = with_block(api, ids[0], title, 1, lambda: api.post(f"{group}publish/", reason="Bob", digest=digest))

        file = server.folder / "policy.yaml"
        file.write_text(json.dumps({"format": 1, "sites": {f"New {n}": {} for n in range(options.applied)}}))
        title = f"`apply --dry-run` of {options.applied:,} sites"
        met &= with_block(api, ids[1], title, 4, lambda: server.manage("apply", str(file), "--dry-run"))
    sys.exit(not met)


if __name__ == "__main__":
    main()
