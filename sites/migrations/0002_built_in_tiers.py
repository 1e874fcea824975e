"""The built-in tiers, and the pool's one row of settings."""

from typing import Any

from django.db import migrations


def add_built_ins(apps: Any, schema_editor: Any) -> None:
    tiers = apps.get_model("supply", "Tier").objects
    tiers.create(name="open", mode="open")
    for mode in ("preferred", "restricted"):
        tiers.create(name=mode, mode=mode, job_attribute="IsProduction")
    apps.get_model("supply", "Pool").objects.create(pk=1)


class Migration(migrations.Migration):
    dependencies = [("supply", "0001_initial")]
    operations = [migrations.RunPython(add_built_ins, migrations.RunPython.noop)]
