#!/usr/bin/env python3
"""An example consumer of the demand feed: it starts the pilots that one site is asked for.

    POOLPOLICY_TOKEN=... request_pilots.py URL SITE --queued N -- sbatch pilot.sh

It runs the command once for each pilot, and does nothing when the feed is incomplete or old. It does not know of pilots
that wait in the site's own queue, so pass their number as --queued; it never cancels one; and it starts one kind of
pilot, so give it a view whose slot constraint selects that kind.
"""

import argparse
import json
import os
import subprocess
import sys
import urllib.parse
import urllib.request
from datetime import UTC, datetime
from typing import Any


def read(url: str) -> Any:
    request = urllib.request.Request(url)
    request.add_unredirected_header("Authorization", f"Bearer {os.environ['POOLPOLICY_TOKEN']}")
    try:
        with urllib.request.urlopen(request, timeout=60) as reply:
            return json.load(reply)
    except OSError as error:
        sys.exit(f"Could not read {url}: {error}. Nothing was started.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("url", help="such as https://HOST/api/v1/views/1/demand/")
    parser.add_argument("site")
    parser.add_argument("--queued", type=int, required=True, help="pilots that were submitted and have not started")
    parser.add_argument("--most", type=int, default=50, help="never have more than this queued (default: 50)")
    parser.add_argument("--max-age", type=int, default=600, help="seconds (default: 600)")
    parser.add_argument("command", nargs="+")
    options = parser.parse_args()

    feed, api = read(options.url), options.url.partition("/api/v1/")[0] + "/api/v1/"
    if read(f"{api}capacity/?{urllib.parse.urlencode({'site': options.site})}")["unknown_site"]:
        sys.exit(f"The server knows no site called {options.site}. Nothing was started.")
    if not feed["complete"]:
        sys.exit("Part of the pool did not answer, so the feed is incomplete. Nothing was started.")
    if (age := (datetime.now(UTC) - datetime.fromisoformat(feed["as_of"])).total_seconds()) > options.max_age:
        sys.exit(f"The feed is {age:.0f} s old. Nothing was started.")

    wanted = sum(site["pilots"] for site in feed["sites"] if site["site"].lower() == options.site.lower())
    for _ in range(min(wanted, options.most) - options.queued):
        subprocess.run(options.command, check=True)


if __name__ == "__main__":
    main()
