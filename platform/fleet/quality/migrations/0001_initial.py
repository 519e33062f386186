import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("runs", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="AcceptanceRule",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("enabled", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="Report",
            fields=[
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="runs.run",
                    ),
                ),
                ("findings", models.JSONField(help_text="Each a `fleet.quality.findings.Finding`.")),
            ],
        ),
        migrations.CreateModel(
            name="Examination",
            fields=[
                (
                    "file",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="runs.runfile",
                    ),
                ),
                ("segment", models.PositiveIntegerField()),
                ("evidence", models.JSONField(help_text="A `fleet.quality.evidence.Evidence`.")),
                ("steering", models.JSONField(help_text="Of a file of signals: see `fleet.quality.delay`.", null=True)),
                ("turns", models.JSONField(help_text="What the forward camera saw of the car's turning.", null=True)),
                (
                    "lag",
                    models.JSONField(
                        help_text="Of those turns behind the steering, if this minute shows it.", null=True
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.run"),
                ),
            ],
        ),
    ]
