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
                ("overrides", models.JSONField(blank=True, default=list)),
                ("trigger_minutes", models.FloatField(blank=True, null=True)),
                (
                    "hold_out",
                    models.CharField(
                        choices=[("run", "Run"), ("day", "Day"), ("area", "Area")], default="run", max_length=8
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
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
                ("automatic", models.BooleanField(default=False)),
                ("overrides", models.JSONField(blank=True, default=list)),
                ("submission", models.JSONField(blank=True, null=True)),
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
                ("report", models.TextField(blank=True)),
                ("route", models.JSONField(blank=True, null=True)),
                ("commit", models.CharField(blank=True, max_length=40)),
                ("submitted", models.BooleanField(default=False)),
                ("code_version", models.CharField(blank=True, max_length=100)),
                ("stretches", models.JSONField(blank=True, default=dict)),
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
            ],
            options={
                "ordering": ["-pk"],
            },
        ),
        migrations.AddField(
            model_name="dataset",
            name="aliased_model",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="training.trainedmodel",
            ),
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
                ("sha256", models.CharField(max_length=64)),
                ("commit", models.CharField(max_length=40)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "dataset",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="versions", to="training.dataset"
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="trainedmodel",
            name="trained_on",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="training.version",
            ),
        ),
        migrations.AddConstraint(
            model_name="job",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state__in", ["queued", "running"])), fields=("dataset",), name="one_active_job"
            ),
        ),
        migrations.AddConstraint(
            model_name="version",
            constraint=models.UniqueConstraint(fields=("dataset", "sha256"), name="one_version_a_hash"),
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
    ]
