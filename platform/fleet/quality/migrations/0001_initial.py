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
                ("motion", models.JSONField(help_text="The steering, or the turning that a camera saw.", null=True)),
                (
                    "lag",
                    models.JSONField(
                        help_text="Of that turning behind the steering, if this minute shows it.", null=True
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.run"),
                ),
            ],
        ),
    ]
