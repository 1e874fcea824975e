"""Times large changes on a running server, and an urgent block that is made during each."""

import argparse
import json
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.bench.pool import Pool
from tests.bench.server import Api, Server

MAX_BLOCK_SECONDS = 2
MAX_PUBLISH_SECONDS = 10
MAX_PREVIEW_SECONDS = 2
MAX_APPLY_RATIO = 12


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


def apply(server: Server, *options: str, **policy: object) -> None:
    (file := server.folder / "policy.yaml").write_text(json.dumps({"format": 1, **policy}))
    server.manage("apply", str(file), *options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=500, help="that use one group")
    options = parser.parse_args()
    with Pool() as pool, Server("--collector", pool.address, env={"POOLPOLICY_POLL_SECONDS": "3600"}) as server:
        api = server.api()
        group = f"groups/{api.post('groups/', name='shared', members=['alice'])['id']}/"
        other = api.post("sites/", name="Other")["id"]
        api.post(f"sites/{other}/publish/", reason="First")
        apply(server, sites={f"Site {n}": {"allowed_users": ["group:shared"]} for n in range(options.sites)})
        ids = [site["id"] for site in api.get("sites/?limit=1000")["results"] if site["id"] != other]
        digest = api.post("changes/preview/", sites=ids)["digest"]
        print("| Change | Takes (s) | A block meanwhile (s) |\n|---|--:|--:|")
        at_once = seconds_of(lambda: api.post("changes/publish/", sites=ids, digest=digest, reason="First"))
        print(f"| Publishing {len(ids):,} sites at once | {at_once:.1f} | |")

        api.patch(group, members=["alice", "bob"])
        first, preview = (seconds_of(lambda: api.get(f"{group}preview/")) for _ in range(2))
        print(f"| Preview of a group that they all use, first and again | {first:.1f}, {preview:.1f} | |")
        digest, title = api.get(f"{group}preview/")["digest"], "Publishing that group, planned again after the block"
        met = with_block(api, other, title, 1, lambda: api.post(f"{group}publish/", reason="Bob", digest=digest))

        few, many = (
            seconds_of(partial(apply, server, groups={f"g{count}-{n}": {"members": ["a"]} for n in range(count)}))
            for count in (200, 2000)
        )
        print(f"| `apply` of 200 groups, and of 2,000 | {few:.1f}, {many:.1f} | |")
    sys.exit(not met or at_once > MAX_PUBLISH_SECONDS or first > MAX_PREVIEW_SECONDS or many > MAX_APPLY_RATIO * few)


if __name__ == "__main__":
    main()
