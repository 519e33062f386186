import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("runs", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="SignalName",
            fields=[
                ("name", models.CharField(max_length=220, primary_key=True, serialize=False)),
            ],
        ),
        migrations.CreateModel(
            name="Strip",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=220)),
                ("first_step", models.BigIntegerField()),
                ("ranges", models.BinaryField()),
                (
                    "anchor",
                    models.JSONField(help_text="What keeps it in place when the run's timing is revised.", null=True),
                ),
                (
                    "lead_ns",
                    models.BigIntegerField(default=0, help_text="From the start of the first step to the anchor."),
                ),
                (
                    "file",
                    models.ForeignKey(
                        help_text="Null for an added signal.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="runs.runfile",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.run"),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["name", "run"], name="search_stri_name_24ed88_idx")],
            },
        ),
        migrations.CreateModel(
            name="Visit",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("cell_x", models.IntegerField()),
                ("cell_y", models.IntegerField()),
                ("seconds", models.FloatField()),
                (
                    "file",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.runfile"),
                ),
                (
                    "run",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.run"),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["cell_y", "cell_x", "run"], name="search_visi_cell_y_4e855e_idx")],
            },
        ),
    ]
