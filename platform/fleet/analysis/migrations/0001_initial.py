import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("runs", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="AnalyserChoice",
            fields=[
                ("name", models.CharField(max_length=40, primary_key=True, serialize=False)),
                ("automatic", models.BooleanField(default=False, help_text="Every run is analysed, unasked.")),
                (
                    "settings",
                    models.JSONField(blank=True, default=dict, help_text="Those that differ from the defaults."),
                ),
                (
                    "problem",
                    models.TextField(blank=True, help_text="Why it could not start, the last time that it was tried."),
                ),
            ],
            options={
                "verbose_name": "analyser",
            },
        ),
        migrations.CreateModel(
            name="Analysis",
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
                ("analyser", models.CharField(max_length=40)),
                (
                    "key",
                    models.CharField(
                        blank=True, help_text="Of the version and the settings that made the layer.", max_length=40
                    ),
                ),
                (
                    "numbers",
                    models.JSONField(
                        blank=True, default=dict, help_text="By name, [frame, value] wherever it changes."
                    ),
                ),
                (
                    "seams",
                    models.JSONField(
                        blank=True, default=dict, help_text="Its tracks' ends: see `fleet.analysis.tracks`."
                    ),
                ),
                (
                    "indexed_start_s",
                    models.FloatField(blank=True, help_text="Where the search takes the video to start.", null=True),
                ),
                (
                    "file",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="analyses", to="runs.runfile"
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["state", "-wanted_at"], name="analysis_an_state_9aa9a2_idx")],
                "constraints": [models.UniqueConstraint(fields=("file", "analyser"), name="one_analysis_a_file")],
            },
        ),
        migrations.CreateModel(
            name="LabelledFrame",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("frame", models.PositiveIntegerField()),
                ("boxes", models.JSONField(help_text="Each a `pipelines.labels.Label`.")),
                (
                    "file",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.runfile"),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("file", "frame"), name="labelled_once")],
            },
        ),
    ]
