"""Publishes and blocks for ten minutes, while each part of the server is killed, stopped or starved in turn."""

import argparse
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from http.client import HTTPException
from itertools import pairwise
from pathlib import Path

import requests

from poolpolicy.core.publishing.header import read_header
from tests.bench.pool import POLICY_FILE, Pool
from tests.bench.ports import reserve_port
from tests.bench.server import MANAGE, Api
from tests.bench.stores import Postgres, Redis
from tests.bench.waiting import wait_for
from tests.faults.watched import WatchedSite, stopped

SERVICES = ("web", "poll", "tasks", "beat")
# Without these there are no metrics, which Prometheus shows as `up == 0`.
SCRAPE = "scrape"
FAULTS = [(how, part) for how in ("kill", "stop") for part in (*SERVICES, "queue", "database")] + [("fill", "disk")]
SHOWN_WITHIN_SECONDS = 60


class Stack:
    """Each service by itself, as under systemd, with the home and the target on a small disk."""

    def __init__(self, held: ExitStack) -> None:
        self.postgres, self.redis = held.enter_context(Postgres()), held.enter_context(Redis())
        self.disk, self.port = Path(held.enter_context(tempfile.TemporaryDirectory())), reserve_port()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "small", self.disk], check=True)
        held.callback(subprocess.run, ["umount", "--lazy", self.disk])
        self.env = os.environ | {
            "DATABASE_URL": self.postgres.url,
            "REDIS_URL": self.redis.url,
            "POOLPOLICY_HOME": str(self.disk / "home"),
            "POOLPOLICY_COLLECTOR": held.enter_context(Pool(daemons=["COLLECTOR"])).address,
            "POOLPOLICY_POLL_SECONDS": "20",
            "CONDOR_CONFIG": "ONLY_ENV",
        }
        token = subprocess.check_output([sys.executable, MANAGE, "token", "admin"], env=self.env, text=True)
        self.api, self.processes = Api(self.port, token.strip()), dict[str, subprocess.Popen[bytes]]()
        for name in SERVICES:
            self.start(name)
            held.callback(self.kill, name)
        wait_for(lambda: not self.down(), "the services")

    def start(self, name: str) -> None:
        command = [sys.executable, str(MANAGE), "serve", name, *["--port", str(self.port)] * (name == "web")]
        self.processes[name] = subprocess.Popen(command, env=self.env, start_new_session=True)

    def kill(self, name: str) -> None:
        os.killpg(self.processes[name].pid, signal.SIGKILL)
        self.processes[name].wait()

    def down(self) -> set[str]:
        try:
            headers = {"Authorization": f"Bearer {self.api.token}"}
            reply = requests.get(f"http://127.0.0.1:{self.port}/metrics", headers=headers, timeout=10)
            reply.raise_for_status()
        except requests.RequestException:
            return {SCRAPE}
        lines = [line for line in reply.text.splitlines() if line.startswith("poolpolicy_service_up")]
        return {line.split('"')[1] for line in lines if line.endswith(" 0.0")}

    @contextmanager
    def fault(self, how: str, part: str) -> Iterator[None]:
        with ExitStack() as mend:
            if how == "fill":
                with suppress(OSError):
                    (self.disk / "ballast").write_bytes(bytes(2**23))
                mend.callback((self.disk / "ballast").unlink)
            elif how == "stop":
                pid = {"queue": self.redis.process, "database": self.postgres.process, **self.processes}[part].pid
                children = subprocess.run(["pgrep", "--parent", str(pid)], capture_output=True).stdout.split()
                mend.enter_context(stopped(pid, *map(int, children if part in ("web", "database") else ())))
            else:
                kill, start = {
                    "queue": (self.redis.kill, self.redis.start),
                    "database": (self.postgres.crash, self.postgres.start),
                }.get(part, (partial(self.kill, part), partial(self.start, part)))
                kill()
                mend.callback(start)
            yield


def change_policy(site: WatchedSite, chance: random.Random, done: threading.Event, replies: list[int | None]) -> None:
    """Adds each acknowledged revision to `replies`, and None for each change that was refused or got no answer."""
    api = site.api
    while not done.wait(chance.uniform(0.5, 2)):
        try:
            if chance.random() < 0.5:
                replies.append(site.deny(f"user{len(replies)}"))
                continue
            if blocks := api.get("blocks/")["results"]:
                api.request("DELETE", f"blocks/{blocks[0]['id']}/")
            api.post("blocks/", site=int(site.route.split("/")[1]), minutes=60, reason="Fault run")
            replies.append(api.get(f"{site.route}revisions/")["results"][0]["revision"])
        except (AssertionError, OSError, HTTPException):
            replies.append(None)


def watch(file: Path, done: threading.Event, seen: list[int]) -> None:
    while not done.wait(0.02):
        _, revision = read_header(file.read_text()) or ("", -1)
        seen += [revision] * (seen[-1:] != [revision])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=int, default=600)
    options = parser.parse_args()
    chance, done, over = random.Random(options.seed), threading.Event(), threading.Event()
    replies, seen, outages = list[int | None](), list[int](), Counter[bool]()
    with ExitStack() as held:
        stack = Stack(held)
        site = WatchedSite(stack.api, "A", stack.disk)
        writer = threading.Thread(target=change_policy, args=(site, random.Random(options.seed), done, replies))
        writer.start()
        threading.Thread(target=watch, args=(stack.disk / POLICY_FILE, over, seen), daemon=True).start()
        held.callback(over.set)
        held.callback(done.set)
        started = time.monotonic()
        while outages.total() < len(FAULTS) or time.monotonic() - started < options.seconds:
            if outages.total() % len(FAULTS) == 0:
                faults = iter(chance.sample(FAULTS, len(FAULTS)))
            how, part = next(faults)
            with stack.fault(how, part):
                began, wanted = time.monotonic(), {SCRAPE if part in ("web", "database") else part}
                while (down := stack.down()) != wanted and time.monotonic() - began < SHOWN_WITHIN_SECONDS:
                    time.sleep(1)
                print(f"{how} {part}: {sorted(down)} down after {time.monotonic() - began:.0f} s", flush=True)
                outages[down == wanted] += 1
                time.sleep(chance.uniform(3, 8))
            wait_for(lambda: not stack.down(), "recovery", seconds=120, interval=1)
            newest = max(filter(None, replies), default=0)
            wait_for(lambda newest=newest: seen[-1] >= newest, "the delivery", seconds=120)
        done.set()
        writer.join()
        acknowledged = list(filter(None, replies))
        wait_for(lambda: seen[-1] >= max(acknowledged), "the last delivery", seconds=120)
        stored = {each["revision"] for each in stack.api.get(f"{site.route}revisions/?limit=1000")["results"]}
    lost, backwards = len(set(acknowledged) - stored), sum(b < a for a, b in pairwise(seen))
    print(
        f"{time.monotonic() - started:.0f} s: {len(acknowledged)} changes acknowledged, {replies.count(None)} refused, "
        f"{lost} lost. The target showed {len(seen)} revisions, up to {seen[-1]}, and went backwards {backwards} "
        "times. "
        f"{outages[True]} of {outages.total()} outages showed in the metrics."
    )
    raise SystemExit(bool(lost or backwards or outages[False]))


if __name__ == "__main__":
    main()
