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
                    models.CharField(
                        choices=[
                            ("folder", "A folder on the worker"),
                            ("ssh", "A folder on other hosts, by ssh"),
                            ("git", "A git repository"),
                        ],
                        default="folder",
                        max_length=16,
                    ),
                ),
                (
                    "file",
                    models.CharField(
                        choices=[
                            ("condor", "condor"),
                            ("glideinwms-entry", "glideinwms-entry"),
                            ("pyglidein", "pyglidein"),
                            ("pyglidein-constraint", "pyglidein-constraint"),
                            ("schedd", "schedd"),
                            ("negotiator", "negotiator"),
                            ("slurm", "slurm"),
                            ("slurm-module", "slurm-module"),
                            ("sacctmgr", "sacctmgr"),
                            ("pilots", "pilots"),
                            ("pilots-pyglidein", "pilots-pyglidein"),
                            ("glideinwms-frontend", "glideinwms-frontend"),
                        ],
                        default="condor",
                        max_length=32,
                    ),
                ),
                ("hosts", models.JSONField(blank=True, default=list, help_text="Each as [user@]host[:port].")),
                (
                    "url",
                    models.CharField(
                        blank=True,
                        help_text="Such as git@git.example.org:ops/puppet.git. No password.",
                        max_length=500,
                        verbose_name="repository",
                    ),
                ),
                (
                    "branch",
                    models.CharField(blank=True, help_text="Created if need be. Empty means main.", max_length=200),
                ),
                (
                    "path",
                    models.CharField(
                        blank=True,
                        help_text="One that exists, such as /etc/condor/config.d. For git, one inside the repository, or empty.",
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
                ("hosts_left", models.JSONField(default=list)),
                ("reconfig_tries_left", models.PositiveSmallIntegerField(default=0)),
                ("failures", models.PositiveIntegerField(default=0)),
                ("error", models.TextField(blank=True)),
                ("retry_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="PullToken",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("file", models.CharField(max_length=32)),
                ("name", models.CharField(help_text="Who holds it, such as “rack 12”.", max_length=100)),
                ("prefix", models.CharField(max_length=16)),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("created", models.DateTimeField(default=django.utils.timezone.now)),
                ("last_used", models.DateTimeField(blank=True, null=True)),
                (
                    "channel",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="pull_tokens", to="publishing.channel"
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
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
