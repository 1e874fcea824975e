import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Channel",
            fields=[
                ("key", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("number", models.PositiveIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Target",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.CharField(choices=[("folder", "A folder on the worker")], default="folder", max_length=16),
                ),
                (
                    "file",
                    models.CharField(
                        choices=[("condor", "condor"), ("schedd", "schedd"), ("negotiator", "negotiator")],
                        default="condor",
                        max_length=32,
                    ),
                ),
                (
                    "path",
                    models.CharField(
                        blank=True,
                        help_text="Such as /etc/condor/config.d. It must exist.",
                        max_length=500,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[^\\x00-\\x1f\\x7f$\\\"'`\\\\]*\\Z",
                                "A path may hold no quote, $, \\ or line break.",
                            )
                        ],
                        verbose_name="folder",
                    ),
                ),
                (
                    "reconfig",
                    models.BooleanField(default=True, verbose_name="After delivery, tell the daemons to read it"),
                ),
                (
                    "channel",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="targets", to="publishing.channel"
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                (
                    "target",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="delivery",
                        serialize=False,
                        to="publishing.target",
                    ),
                ),
                ("target_version", models.CharField(blank=True, max_length=32)),
                ("tried", models.PositiveIntegerField(default=0)),
                ("delivered", models.PositiveIntegerField(default=0)),
                ("delivered_at", models.DateTimeField(null=True)),
                ("failures", models.PositiveIntegerField(default=0)),
                ("error", models.TextField(blank=True)),
                ("retry_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Revision",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField()),
                ("schema", models.PositiveSmallIntegerField(default=1)),
                ("policy", models.JSONField()),
                ("digest", models.CharField(max_length=32)),
                ("files", models.JSONField()),
                ("facts", models.JSONField(default=dict)),
                ("author", models.CharField(max_length=200)),
                ("reason", models.TextField()),
                ("time", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "channel",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="revisions", to="publishing.channel"
                    ),
                ),
            ],
            options={
                "ordering": ["-number"],
                "constraints": [
                    models.UniqueConstraint(fields=("channel", "number"), name="revision_numbers_are_distinct")
                ],
            },
        ),
    ]
