import django.db.models.deletion
import django.db.models.functions.comparison
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("vehicles", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Drive",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                (
                    "pinned_split",
                    models.CharField(
                        blank=True,
                        choices=[("train", "Train"), ("validation", "Validation"), ("test", "Test")],
                        max_length=10,
                    ),
                ),
                (
                    "stretches",
                    models.JSONField(blank=True, help_text="Null until training fixes the split for good.", null=True),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("header_json", models.JSONField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("name", models.CharField(blank=True, db_index=True, max_length=200)),
                ("driver", models.CharField(blank=True, max_length=200)),
                ("driver_key", models.TextField(blank=True, db_index=True)),
                ("rig", models.CharField(db_index=True, max_length=16)),
                ("rig_label", models.TextField(blank=True)),
                ("simulated", models.BooleanField(default=False)),
                ("duration_ns", models.BigIntegerField(default=0)),
                ("started_at", models.DateTimeField(blank=True, null=True)),
                (
                    "capture_rule",
                    models.CharField(blank=True, help_text="For a clip, the rule that cut it.", max_length=200),
                ),
                (
                    "cut_from",
                    models.UUIDField(blank=True, db_index=True, help_text="For a clip, its source's id.", null=True),
                ),
                (
                    "start_ns",
                    models.BigIntegerField(default=0, help_text="A clip holds run time from here up to `duration_ns`."),
                ),
                ("can_teach", models.BooleanField(default=False, help_text="It has a camera and steering.")),
                (
                    "quality",
                    models.CharField(
                        choices=[
                            ("unchecked", "Unchecked"),
                            ("clean", "Clean"),
                            ("warning", "Warning"),
                            ("bad", "Bad"),
                        ],
                        default="unchecked",
                        max_length=10,
                    ),
                ),
                (
                    "finding_count",
                    models.PositiveIntegerField(db_index=True, default=0, help_text="Mere notes do not count."),
                ),
                ("latitude_deg", models.FloatField(blank=True, help_text="Of the first good fix.", null=True)),
                ("longitude_deg", models.FloatField(blank=True, null=True)),
                ("distance_m", models.FloatField(default=0, help_text="Of the signals that have arrived.")),
                (
                    "novelty",
                    models.FloatField(default=0, help_text="How unlike the fleet it looks; 0 until that is known."),
                ),
                (
                    "video_wanted_at",
                    models.DateTimeField(blank=True, help_text="When someone asked the car for its video.", null=True),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[("uploading", "Uploading"), ("ready", "Ready")], default="uploading", max_length=10
                    ),
                ),
                (
                    "review",
                    models.CharField(
                        choices=[("pending", "To review"), ("accepted", "Accepted"), ("rejected", "Rejected")],
                        default="pending",
                        max_length=10,
                    ),
                ),
                ("reviewed_at", models.DateTimeField(blank=True, null=True)),
                (
                    "drive",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="runs", to="runs.drive"
                    ),
                ),
                (
                    "reviewed_by",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "vehicle",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="runs",
                        to="vehicles.vehicle",
                    ),
                ),
            ],
            options={
                "ordering": ["-created_at", "id"],
            },
        ),
        migrations.CreateModel(
            name="RunFile",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("path", models.CharField(max_length=100)),
                ("sha256", models.CharField(max_length=64)),
                ("size", models.PositiveBigIntegerField()),
                (
                    "state",
                    models.CharField(
                        choices=[("missing", "Missing"), ("verifying", "Verifying"), ("confirmed", "Confirmed")],
                        db_index=True,
                        default="missing",
                        max_length=10,
                    ),
                ),
                ("staging_key", models.CharField(blank=True, help_text="New for each upload.", max_length=200)),
                (
                    "upload_id",
                    models.TextField(blank=True, help_text="The store's name for the multipart upload under way."),
                ),
                ("queued_at", models.DateTimeField(blank=True, null=True)),
                (
                    "leased_until",
                    models.DateTimeField(blank=True, help_text="A worker has the file until then.", null=True),
                ),
                (
                    "attempts",
                    models.PositiveIntegerField(
                        default=0, help_text="Readings of it that were begun and never finished."
                    ),
                ),
                (
                    "confirmed_at",
                    models.DateTimeField(blank=True, help_text="Stays set if the file is lost afterwards.", null=True),
                ),
                ("problem", models.TextField(blank=True)),
                ("preview", models.JSONField(blank=True, null=True)),
                ("playable", models.BooleanField(default=False, help_text="An MP4 and a thumbnail were made from it.")),
                (
                    "run",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="files", to="runs.run"),
                ),
            ],
            options={
                "ordering": ["path"],
            },
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["-created_at", "id"], name="runs_run_created_40469e_idx"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["review", "-created_at"], name="runs_run_review_f5679d_idx"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["quality", "-created_at"], name="runs_run_quality_b97c29_idx"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["vehicle", "-created_at"], name="runs_run_vehicle_12d1d0_idx"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["-novelty", "-created_at", "id"], name="runs_run_novelty_5e0801_idx"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["review", "-novelty", "-created_at"], name="runs_run_review_11b8d0_idx"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                django.db.models.functions.comparison.Coalesce("started_at", "created_at"), name="runs_by_date"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("capture_rule", "")),
                fields=[
                    "-created_at",
                    "id",
                    "vehicle",
                    "review",
                    "state",
                    "quality",
                    "simulated",
                    "start_ns",
                    "duration_ns",
                    "distance_m",
                    "latitude_deg",
                    "longitude_deg",
                ],
                name="whole_runs",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("cut_from__isnull", False)), fields=["capture_rule", "review"], name="clips"
            ),
        ),
        migrations.AddConstraint(
            model_name="runfile",
            constraint=models.UniqueConstraint(fields=("run", "path"), name="one_file_a_path"),
        ),
    ]
