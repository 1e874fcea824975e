from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("jobs", "0001_initial")]

    operations = [migrations.AlterField("result", "format", models.PositiveSmallIntegerField(default=2))]
