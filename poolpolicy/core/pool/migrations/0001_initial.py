import uuid

from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="PollState",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("tried_at", models.DateTimeField()),
                ("as_of", models.DateTimeField(null=True)),
                ("problems", models.JSONField(default=list)),
                ("analysed_as_of", models.DateTimeField(null=True)),
                ("analysis_failure", models.TextField(blank=True)),
                ("whole_at", models.DateTimeField(null=True)),
                ("whole_collector_started", models.BigIntegerField(null=True)),
                ("whole_slots", models.PositiveIntegerField(default=0)),
                ("whole_schedds", models.PositiveIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Snapshot",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("token", models.UUIDField(default=uuid.uuid4, unique=True)),
                ("taken_at", models.DateTimeField()),
                ("collector", models.TextField(blank=True)),
                ("problems", models.JSONField(default=list)),
                ("slots", models.BinaryField()),
                ("jobs", models.BinaryField()),
                ("schedds", models.BinaryField()),
                ("negotiators", models.BinaryField()),
                ("accounting", models.BinaryField()),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
    ]
