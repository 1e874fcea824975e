"""Derived data that cannot be read is set aside, and stops no publish or block."""

import gzip
import resource
import subprocess
import sys
from queue import Empty

import pytest
from kombu import Connection

from jobs.models import PilotMemory, Result
from jobs.services import results
from poolpolicy.core.pool import snapshots
from poolpolicy.core.pool.models import Snapshot
from poolpolicy.management.broker import Transport
from tests.bench.server import MANAGE
from tests.jobs.ads import jobs, slot
from tests.sites.services.everyday.people import published_site
from tests.stored import add, change, publish, read, store_poll

DAMAGE = {"cut": lambda blob: blob[:40], "flipped": lambda blob: blob[:70] + b"?" + blob[71:], "empty": lambda _: b""}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize(("model", "field"), [(Snapshot, "slots"), (Result, "detail"), (PilotMemory, "ads")])
def test_a_damaged_blob_stops_no_publish_or_block_and_the_next_poll_mends_it(api, caplog, model, field, damage):
    site = published_site(api, "A")
    store_poll([slot("n")], jobs(3))
    stored = model.objects.get()
    model.objects.update(**{field: DAMAGE[damage](bytes(getattr(stored, field)))})
    snapshots.open_snapshot.cache_clear(), results._open.cache_clear()

    add(api, "blocks", machine="n", minutes=5, reason="Sick")
    change(api, f"sites/{site['id']}", denied_users=["eve"])
    publish(api, site)
    assert read(api, "capacity")["complete"] == (model is PilotMemory)
    store_poll([slot("n")], jobs(3))
    assert read(api, "jobs")["count"] == 3 and read(api, "capacity")["complete"] and "cannot be read" in caplog.text


@pytest.mark.parametrize("content", [b"\xff\xfe", b"", b"[]", b'{"body": "x"}'])
def test_a_queue_file_that_is_no_message_is_set_aside(tmp_path, content):
    with Connection(
        "filesystem://localhost", transport=Transport, transport_options={"data_folder_in": tmp_path}
    ) as to:
        queue = to.SimpleQueue("work")
        (tmp_path / "0.work.msg").write_bytes(content)
        queue.put("good")
        assert queue.get_nowait().payload == "good"
        with pytest.raises(Empty):
            queue.get_nowait()
    assert (tmp_path / "work.unreadable").read_bytes() == content


@pytest.mark.slow
@pytest.mark.parametrize(
    ("opening", "ad", "ads"),
    [
        ("", 'Name = "n"\nState = "Owner"\nX = "{}"\n\n'.format("x" * 15_000_000), 300),
        ("", 'Name = "n"\nState = "Owner"\nX = "{}"\n\n'.format("x" * 100_000), 45_000),
        ("[\n", '{{"Name": "n", "State": "Owner", "X": "{}"}},\n'.format("x" * 15_000_000), 300),
        ("", "x" * 1_000_000, 4500),
    ],
    ids=["large ads", "many long values", "json", "one line"],
)
def test_a_small_file_that_unpacks_to_gigabytes_is_refused_within_a_cap(tmp_path, opening, ad, ads):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    (dump := tmp_path / "slots.gz").write_bytes(gzip.compress(opening.encode()) + gzip.compress(ad.encode()) * ads)
    (tmp_path / "jobs").touch()
    command = [sys.executable, MANAGE, "explain", "--slots", dump, "--jobs", tmp_path / "jobs"]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap)
    assert done.returncode > 0 and done.stderr.count("\n") == 1 and "characters" in done.stderr
