import django.db.models.deletion
from django.db import migrations, models

import jobs.models.view
import sites.names


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("pool", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="PilotMemory",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("ads", models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name="Result",
            fields=[
                (
                    "snapshot",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="pool.snapshot",
                    ),
                ),
                ("format", models.PositiveSmallIntegerField(default=1)),
                ("summary", models.BinaryField()),
                ("away", models.BinaryField()),
                ("detail", models.BinaryField()),
                ("supply", models.BinaryField()),
            ],
            options={
                "ordering": ["-snapshot_id"],
            },
        ),
        migrations.CreateModel(
            name="Sample",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("time", models.DateTimeField(db_index=True)),
                ("figures", models.JSONField()),
                ("hourly", models.BooleanField()),
            ],
            options={
                "ordering": ["time"],
            },
        ),
        migrations.CreateModel(
            name="View",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=64, unique=True, validators=[sites.names.NameCheck("label")])),
                (
                    "job_constraint",
                    models.CharField(
                        blank=True,
                        help_text='As for condor_q, such as ProjectName == "dune". Empty means every job.',
                        max_length=4000,
                        validators=[jobs.models.view.validate_constraint],
                    ),
                ),
                (
                    "slot_constraint",
                    models.CharField(
                        blank=True,
                        help_text="As for condor_status, such as HasSingularity. Empty means every slot.",
                        max_length=4000,
                        validators=[jobs.models.view.validate_constraint],
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
    ]
