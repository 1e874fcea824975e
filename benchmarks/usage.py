"""Times the reports over a year of usage, through a running server."""

import argparse
import statistics
import sys

from benchmarks.live import inside, milliseconds
from tests.bench.pool import Pool
from tests.bench.server import Server

MAX_MILLISECONDS = 1000
REPORTS = ("site", "user", "month,site", "day", "day,site", "site,user", "project,vo,accounting_group", "month,user")


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with (
        Pool(daemons=["COLLECTOR"]) as pool,
        Server("--collector", pool.address, env={"POOLPOLICY_POLL_SECONDS": "3600"}) as server,
    ):
        api = server.api()
        year = inside(server, "record_a_year")
        print(
            f"{year['rows']:,} rows a day take {year['megabytes']:.0f} MB a year.\n\n| By | Rows | Median (ms) "
            "|\n|---|--:|--:|"
        )
        slowest = 0.0
        for by in REPORTS:
            url = f"/api/v1/usage/?by={by}&from={year['first']}&limit=1000"
            median = statistics.median(milliseconds(api, url, "") for _ in range(5))
            print(f"| `{by}` | {api.get(url)['count']:,} | {median:.0f} |")
            slowest = max(slowest, median)
    sys.exit(slowest > MAX_MILLISECONDS)


if __name__ == "__main__":
    main()
