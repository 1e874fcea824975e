from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("jobs", "0004_order_by_code_points")]

    operations = [migrations.AlterField("result", "format", models.PositiveSmallIntegerField())]
