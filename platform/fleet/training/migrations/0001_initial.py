import datetime

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("runs", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Dataset",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.SlugField(max_length=100, unique=True)),
                ("rig", models.CharField(db_index=True, max_length=16)),
                ("rig_label", models.TextField(blank=True)),
                ("simulated", models.BooleanField(default=False)),
                ("is_default", models.BooleanField(default=False)),
                ("criteria", models.JSONField(blank=True, default=dict)),
                ("overrides", models.JSONField(blank=True, default=list)),
                (
                    "hold_out",
                    models.CharField(
                        choices=[("run", "Run"), ("day", "Day"), ("area", "Area")], default="run", max_length=8
                    ),
                ),
                ("thin_above", models.FloatField(default=1)),
                (
                    "trigger",
                    models.CharField(
                        choices=[
                            ("minutes", "After enough new driving"),
                            ("schedule", "On a schedule"),
                            ("manual", "Only on request"),
                        ],
                        default="minutes",
                        max_length=8,
                    ),
                ),
                ("trigger_minutes", models.FloatField(blank=True, null=True)),
                ("schedule_days", models.JSONField(blank=True, default=list)),
                ("schedule_time", models.TimeField(default=datetime.time(2, 0))),
                ("scheduled_at", models.DateTimeField(blank=True, null=True)),
                ("run_count", models.PositiveIntegerField(default=0)),
                ("driving_ns", models.BigIntegerField(default=0)),
                ("new_ns", models.BigIntegerField(default=0)),
                ("counted_at", models.DateTimeField(blank=True, null=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("given", models.ManyToManyField(related_name="+", to="runs.run")),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        db_index=True,
                        default="queued",
                        max_length=16,
                    ),
                ),
                (
                    "trigger",
                    models.CharField(
                        choices=[
                            ("minutes", "After enough new driving"),
                            ("schedule", "On a schedule"),
                            ("manual", "Only on request"),
                        ],
                        default="manual",
                        max_length=8,
                    ),
                ),
                ("overrides", models.JSONField(blank=True, default=list)),
                ("submission", models.JSONField(blank=True, null=True)),
                ("run_count", models.PositiveIntegerField(default=0)),
                ("attempt", models.PositiveIntegerField(default=0)),
                ("outages", models.PositiveIntegerField(default=0)),
                ("due_at", models.DateTimeField()),
                ("stage", models.CharField(blank=True, max_length=32)),
                ("progress", models.FloatField(default=0)),
                ("seconds_left", models.FloatField(blank=True, null=True)),
                ("curve", models.JSONField(blank=True, default=dict)),
                ("failure", models.TextField(blank=True)),
                ("log", models.TextField(blank=True)),
                ("mlflow_run", models.CharField(blank=True, max_length=32)),
                ("result", models.JSONField(blank=True, null=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("started_at", models.DateTimeField(blank=True, null=True)),
                ("finished_at", models.DateTimeField(blank=True, null=True)),
                (
                    "cancelled_by",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "dataset",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="jobs", to="training.dataset"
                    ),
                ),
                (
                    "requested_by",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("runs", models.ManyToManyField(related_name="jobs", to="runs.run")),
            ],
            options={
                "ordering": ["-pk"],
            },
        ),
        migrations.CreateModel(
            name="TrainedModel",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("bundle_key", models.CharField(max_length=200)),
                ("bundle_sha256", models.CharField(max_length=64)),
                ("bundle_size", models.PositiveBigIntegerField()),
                ("weights_sha256", models.CharField(blank=True, max_length=64)),
                ("gate_passed", models.BooleanField()),
                ("shadow_only", models.BooleanField(default=True)),
                ("for_cars", models.BooleanField(default=True)),
                ("report", models.TextField(blank=True)),
                ("route", models.JSONField(blank=True, null=True)),
                ("commit", models.CharField(blank=True, max_length=40)),
                ("submitted", models.BooleanField(default=False)),
                ("code_version", models.CharField(blank=True, max_length=100)),
                ("saw_erased", models.BooleanField(default=False)),
                ("mlflow_run", models.CharField(blank=True, max_length=32)),
                ("mlflow_version", models.CharField(blank=True, max_length=16)),
                (
                    "decision",
                    models.CharField(
                        choices=[("undecided", "Undecided"), ("approved", "Approved"), ("rejected", "Rejected")],
                        default="undecided",
                        max_length=16,
                    ),
                ),
                ("approved_by_policy", models.BooleanField(default=False)),
                ("decided_at", models.DateTimeField(blank=True, null=True)),
                ("reason", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "compared_with",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="training.trainedmodel",
                    ),
                ),
                (
                    "dataset",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="trained_models",
                        to="training.dataset",
                    ),
                ),
                (
                    "decided_by",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "job",
                    models.OneToOneField(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="model",
                        to="training.job",
                    ),
                ),
                (
                    "started_from",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="fine_tuned",
                        to="training.trainedmodel",
                    ),
                ),
            ],
            options={
                "ordering": ["-pk"],
            },
        ),
        migrations.AddField(
            model_name="dataset",
            name="model_in_service",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="training.trainedmodel",
            ),
        ),
        migrations.CreateModel(
            name="Version",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("commit", models.CharField(max_length=40)),
                ("sha256", models.CharField(max_length=64)),
                ("params", models.JSONField(blank=True, default=dict)),
                ("run_count", models.PositiveIntegerField(default=0)),
                ("train_ns", models.BigIntegerField(default=0)),
                ("validation_ns", models.BigIntegerField(default=0)),
                ("test_ns", models.BigIntegerField(default=0)),
                ("thinning", models.JSONField(blank=True, null=True)),
                ("held_erased", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "dataset",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="versions", to="training.dataset"
                    ),
                ),
            ],
            options={
                "ordering": ["-pk"],
            },
        ),
        migrations.AddField(
            model_name="trainedmodel",
            name="judged_on",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="judged",
                to="training.version",
            ),
        ),
        migrations.AddField(
            model_name="trainedmodel",
            name="trained_on",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="trained",
                to="training.version",
            ),
        ),
        migrations.CreateModel(
            name="VersionStretch",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("run_id", models.UUIDField(db_index=True)),
                ("start_ns", models.BigIntegerField()),
                ("end_ns", models.BigIntegerField()),
                ("split", models.CharField(max_length=10)),
                (
                    "version",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="stretches",
                        to="training.version",
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="job",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state__in", ["queued", "running"])), fields=("dataset",), name="one_active_job"
            ),
        ),
        migrations.AddConstraint(
            model_name="dataset",
            constraint=models.UniqueConstraint(
                condition=models.Q(("is_default", True)), fields=("rig",), name="one_default_a_rig"
            ),
        ),
        migrations.AddConstraint(
            model_name="version",
            constraint=models.UniqueConstraint(fields=("dataset", "commit"), name="one_version_a_commit"),
        ),
        migrations.AddConstraint(
            model_name="trainedmodel",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("gate_passed", True), models.Q(("decision", "approved"), _negated=True), _connector="OR"
                ),
                name="approved_passed_the_gate",
            ),
        ),
        migrations.AddIndex(
            model_name="versionstretch",
            index=models.Index(fields=["version", "run_id"], name="training_ve_version_b01440_idx"),
        ),
    ]
