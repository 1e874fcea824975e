from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("supply", "0005_restart_blocks"),
    ]

    operations = [
        migrations.AlterField(
            model_name="tier",
            name="job_values",
            field=models.JSONField(
                blank=True,
                default=list,
                help_text="The attribute must be one of these strings, separated by commas. With none, it must be true.",
            ),
        ),
    ]
