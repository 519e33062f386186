import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("runs", "0001_initial"),
        ("training", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Annotation",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.CharField(
                        choices=[("tag", "Tag"), ("exclusion", "Exclusion"), ("note", "Note")], max_length=10
                    ),
                ),
                (
                    "text",
                    models.TextField(
                        blank=True, help_text="The tag in lower case, the reason for an exclusion, or the note."
                    ),
                ),
                (
                    "start_ns",
                    models.BigIntegerField(blank=True, help_text="Null, like the end, for the whole run.", null=True),
                ),
                ("end_ns", models.BigIntegerField(blank=True, null=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "by",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="annotations", to="runs.run"
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
                "indexes": [
                    models.Index(condition=models.Q(("kind", "tag")), fields=["text", "run"], name="runs_by_tag")
                ],
            },
        ),
        migrations.CreateModel(
            name="Prediction",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "state",
                    models.CharField(
                        choices=[("waiting", "Waiting"), ("done", "Done"), ("failed", "Failed")],
                        db_index=True,
                        default="waiting",
                        max_length=10,
                    ),
                ),
                (
                    "wanted_at",
                    models.DateTimeField(help_text="The latest is worked on first: someone is looking at it."),
                ),
                ("leased_until", models.DateTimeField(blank=True, null=True)),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("problem", models.TextField(blank=True)),
                (
                    "offsets_ms",
                    models.JSONField(blank=True, default=list, help_text="Of each frame, from the file's first."),
                ),
                ("outputs", models.JSONField(blank=True, default=dict, help_text="By name, a value for each frame.")),
                (
                    "file",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="predictions", to="runs.runfile"
                    ),
                ),
                (
                    "model",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="training.trainedmodel"
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("file", "model"), name="one_prediction_a_file")],
            },
        ),
    ]
