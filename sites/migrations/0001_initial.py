import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import sites.models.site
import sites.names


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Group",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=64, unique=True, validators=[sites.names.NameCheck("word")])),
                (
                    "members",
                    models.JSONField(
                        blank=True,
                        default=list,
                        help_text="alice or alice@domain, parted by commas, spaces or lines. Letter case counts.",
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Site",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "key",
                    models.CharField(default=sites.models.site.new_key, editable=False, max_length=32, unique=True),
                ),
                (
                    "name",
                    models.CharField(
                        help_text="Slots that advertise this name, as GLIDEIN_Site, belong here.",
                        max_length=100,
                        validators=[sites.names.NameCheck("label")],
                    ),
                ),
                (
                    "hosts",
                    models.JSONField(
                        blank=True,
                        default=list,
                        help_text="Machines that advertise no site belong here if they fit a pattern, such as wn*.example.org.",
                    ),
                ),
                (
                    "allowed_users",
                    models.JSONField(
                        blank=True,
                        help_text="alice, alice@domain or group:NAME, parted by commas, spaces or lines. Letter case counts.",
                        null=True,
                    ),
                ),
                ("denied_users", models.JSONField(blank=True, default=list, help_text="Wins over every other list.")),
                (
                    "gpu_jobs_only",
                    models.BooleanField(default=False, verbose_name="slots with GPUs take only jobs that ask for GPUs"),
                ),
                (
                    "layout",
                    models.CharField(
                        choices=[
                            ("keep", "Keep: leave the slots as each node has them"),
                            ("partitionable", "Partitionable: one slot that jobs share out"),
                            ("static", "Static: one slot for each core"),
                            ("suspendable", "Suspendable: a low and a high slot for each core"),
                        ],
                        default="keep",
                        max_length=16,
                    ),
                ),
                ("hide_gpus", models.BooleanField(default=False, verbose_name="hide the nodes' GPUs")),
                (
                    "cpus",
                    models.PositiveIntegerField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(4096),
                        ],
                        verbose_name="cores",
                    ),
                ),
                (
                    "memory_mb",
                    models.PositiveIntegerField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(134217728),
                        ],
                        verbose_name="memory",
                    ),
                ),
                (
                    "disk_mb",
                    models.PositiveIntegerField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1073741824),
                        ],
                        verbose_name="disk",
                    ),
                ),
                (
                    "reserved_cpus",
                    models.PositiveIntegerField(
                        default=0,
                        validators=[django.core.validators.MaxValueValidator(4096)],
                        verbose_name="reserved cores",
                    ),
                ),
                (
                    "resource_slots",
                    models.CharField(
                        blank=True,
                        help_text="A node has no GPUs unless a row names them; without a number, all.",
                        max_length=4000,
                    ),
                ),
                (
                    "high_priority_users",
                    models.JSONField(
                        blank=True,
                        help_text="Their jobs with +IsHighPriorityJob = true run on the high slots.",
                        null=True,
                        verbose_name="who may send high-priority jobs",
                    ),
                ),
                (
                    "never_suspend",
                    models.JSONField(
                        blank=True, default=list, help_text="These users' jobs run on, such as a probe's."
                    ),
                ),
                ("archived", models.BooleanField(default=False, editable=False)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Pool",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "early_preemption",
                    models.BooleanField(
                        default=False,
                        help_text="Turns on the negotiator's preemption for the whole pool, which the preferred tier needs.",
                        verbose_name="let preferred jobs reserve busy slots",
                    ),
                ),
                (
                    "reservation_minutes",
                    models.PositiveIntegerField(
                        default=30,
                        help_text="After this the job looks for another. It waits even if another slot frees up first.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(10080),
                        ],
                        verbose_name="longest wait for a reserved slot",
                    ),
                ),
                (
                    "qos_mode",
                    models.CharField(
                        choices=[
                            ("report", "Report: classify jobs, and stop nobody"),
                            ("enforce", "Enforce: refuse jobs at submit, and hold those that overrun"),
                        ],
                        default="report",
                        max_length=16,
                        verbose_name="QoS mode",
                    ),
                ),
                (
                    "default_minutes",
                    models.PositiveIntegerField(
                        default=60,
                        help_text="When classes are enforced, such a job is held after this long. Suspended time counts.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(10512000),
                        ],
                        verbose_name="time of a job that gives none",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Qos",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=64, unique=True, validators=[sites.names.NameCheck("word")])),
                (
                    "kind",
                    models.CharField(choices=[("cpu", "CPU jobs"), ("gpu", "GPU jobs"), ("any", "Both")], max_length=8),
                ),
                (
                    "min_minutes",
                    models.PositiveIntegerField(
                        default=0,
                        validators=[django.core.validators.MaxValueValidator(10512000)],
                        verbose_name="longer than",
                    ),
                ),
                (
                    "max_minutes",
                    models.PositiveIntegerField(
                        help_text="Such as 90m, 48h or 7d.",
                        validators=[django.core.validators.MaxValueValidator(10512000)],
                        verbose_name="up to",
                    ),
                ),
                (
                    "users",
                    models.JSONField(
                        blank=True,
                        help_text="alice, alice@domain or group:NAME, parted by commas, spaces or lines. Letter case counts.",
                        null=True,
                    ),
                ),
                (
                    "automatic",
                    models.BooleanField(default=False, verbose_name="automatic: given to jobs that name no class"),
                ),
                (
                    "unlimited",
                    models.BooleanField(
                        default=False, verbose_name="unlimited: no check of kind or time, and never held"
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Tier",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=64, unique=True, validators=[sites.names.NameCheck("label")])),
                (
                    "mode",
                    models.CharField(
                        choices=[
                            ("open", "Open: runs every job"),
                            ("preferred", "Preferred: qualifying jobs reserve the next slot"),
                            ("restricted", "Restricted: runs only qualifying jobs"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "job_attribute",
                    models.CharField(
                        blank=True,
                        help_text="A qualifying job has this in its submit file, such as IsProduction or Purpose.",
                        max_length=64,
                        validators=[sites.names.NameCheck("attribute")],
                    ),
                ),
                (
                    "job_values",
                    models.JSONField(
                        blank=True,
                        default=list,
                        help_text="The attribute must be one of these strings, parted by commas. With none, it must be true.",
                    ),
                ),
                (
                    "users",
                    models.JSONField(
                        blank=True,
                        help_text="alice, alice@domain or group:NAME, parted by commas, spaces or lines. Letter case counts.",
                        null=True,
                        verbose_name="qualifying users",
                    ),
                ),
                (
                    "evict",
                    models.BooleanField(
                        default=False, verbose_name="evict running jobs for a qualifying one (preferred only)"
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Inventory",
            fields=[
                (
                    "site",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, primary_key=True, serialize=False, to="supply.site"
                    ),
                ),
                ("gpus", models.JSONField(default=dict)),
            ],
        ),
        migrations.CreateModel(
            name="Block",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "machine",
                    models.CharField(blank=True, max_length=253, validators=[sites.names.NameCheck("machine")]),
                ),
                ("reason", models.TextField()),
                ("author", models.CharField(max_length=200)),
                ("created", models.DateTimeField(default=django.utils.timezone.now)),
                ("expires", models.DateTimeField()),
                ("pool_revision", models.PositiveIntegerField(default=0)),
                (
                    "site",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="blocks",
                        to="supply.site",
                    ),
                ),
            ],
            options={
                "ordering": ["expires", "id"],
            },
        ),
        migrations.CreateModel(
            name="Remit",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("site_keys", models.JSONField(blank=True, default=list)),
                (
                    "user",
                    models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Restart",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("node", models.TextField()),
                ("author", models.CharField(max_length=150)),
                ("reason", models.TextField()),
                ("time", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("finishing jobs", "Finishing Jobs"),
                            ("restarted", "Restarted"),
                            ("failed", "Failed"),
                        ],
                        db_index=True,
                        default="pending",
                        max_length=16,
                    ),
                ),
                ("detail", models.TextField(blank=True)),
                ("started", models.BigIntegerField()),
                ("try_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "site",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="restarts", to="supply.site"
                    ),
                ),
            ],
            options={
                "ordering": ["-time", "node"],
            },
        ),
        migrations.AddField(
            model_name="site",
            name="tier",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="sites", to="supply.tier"
            ),
        ),
        migrations.AddConstraint(
            model_name="site",
            constraint=models.UniqueConstraint(
                condition=models.Q(("archived", False)), fields=("name",), name="site_names_are_distinct"
            ),
        ),
    ]
