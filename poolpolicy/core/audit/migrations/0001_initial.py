import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Entry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("time", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("actor", models.TextField(db_index=True)),
                ("action", models.TextField()),
                ("kind", models.TextField()),
                ("name", models.TextField()),
                ("changes", models.JSONField(default=dict)),
                ("reason", models.TextField(blank=True)),
                ("link", models.TextField(blank=True)),
                ("request_id", models.CharField(blank=True, max_length=32)),
            ],
            options={
                "ordering": ["-id"],
                "indexes": [models.Index(fields=["kind", "name"], name="audit_entry_kind_5e43a8_idx")],
            },
        ),
    ]
