"""Puts the stored polls and the memory of pilots in envelopes of version 2."""

import zlib
from typing import Any

from django.db import migrations

BLOBS = {"pool.Snapshot": ("slots", "jobs", "schedds", "negotiators", "accounting"), "jobs.PilotMemory": ("ads",)}


def seal_blobs(apps: Any, _: Any) -> None:
    for label, fields in BLOBS.items():
        rows = apps.get_model(label).objects
        for pk in list(rows.values_list("pk", flat=True)):
            for field in fields:
                content = bytes(rows.values_list(field, flat=True).get(pk=pk))
                # One that does not end as a ZIP archive does is damaged, and must not get a good checksum.
                if content[-22:-18] == b"PK\5\6":
                    rows.filter(pk=pk).update(**{field: b"PPB\2" + zlib.crc32(content).to_bytes(4) + content})


class Migration(migrations.Migration):
    dependencies = [("jobs", "0003_dates_and_usage"), ("pool", "0003_schedds_seen")]
    operations = [migrations.RunPython(seal_blobs)]
