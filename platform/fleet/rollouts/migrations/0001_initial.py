import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("runs", "0001_initial"),
        ("training", "0001_initial"),
        ("vehicles", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Aliases",
            fields=[
                (
                    "dataset",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="training.dataset",
                    ),
                ),
                ("told", models.JSONField(default=dict)),
            ],
        ),
        migrations.CreateModel(
            name="Channel",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.CharField(choices=[("email", "E-mail"), ("webhook", "Webhook")], max_length=8)),
                ("address", models.TextField()),
                ("label", models.TextField()),
                ("secret", models.CharField(blank=True, max_length=64)),
            ],
            options={
                "verbose_name": "notification channel",
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="GroupSettings",
            fields=[
                (
                    "group",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="vehicles.group",
                    ),
                ),
                ("profile", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="SignedMetadata",
            fields=[
                (
                    "vehicle",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="signed_metadata",
                        serialize=False,
                        to="vehicles.vehicle",
                    ),
                ),
                ("version", models.PositiveBigIntegerField()),
                ("root_version", models.PositiveIntegerField()),
                ("signed_at", models.DateTimeField()),
                ("timestamp", models.TextField()),
                ("snapshot", models.TextField()),
                ("targets", models.TextField()),
                ("files", models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name="Notice",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("event", models.JSONField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("due_at", models.DateTimeField(blank=True, db_index=True, null=True)),
                ("sent_at", models.DateTimeField(blank=True, null=True)),
                ("problem", models.TextField(blank=True)),
                (
                    "channel",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="notices", to="rollouts.channel"
                    ),
                ),
            ],
            options={
                "ordering": ["-created_at"],
            },
        ),
        migrations.CreateModel(
            name="Plan",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("staged", models.BooleanField(default=False)),
                ("automatic", models.BooleanField(default=True)),
                ("distance_km", models.FloatField(default=20)),
                ("tolerance_percent", models.FloatField(default=20)),
                ("latency_ms", models.FloatField(default=100)),
                ("approves_for_shadow", models.BooleanField(default=False)),
                ("canary_groups", models.ManyToManyField(related_name="+", to="vehicles.group")),
            ],
            options={
                "verbose_name": "rollout plan",
            },
        ),
        migrations.CreateModel(
            name="Rollout",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("rig", models.CharField(db_index=True, max_length=16)),
                ("may_drive", models.BooleanField()),
                ("everyone", models.BooleanField(default=True)),
                ("staged", models.BooleanField()),
                (
                    "stage",
                    models.CharField(
                        choices=[("shadow", "Shadow"), ("canary", "Canary"), ("all", "All")], max_length=8
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("active", "Active"),
                            ("halted", "Halted"),
                            ("rolled_back", "Rolled back"),
                            ("superseded", "Superseded"),
                        ],
                        db_index=True,
                        default="active",
                        max_length=16,
                    ),
                ),
                ("paused", models.BooleanField(default=False)),
                ("replaced", models.BooleanField(default=False)),
                ("reason", models.TextField(blank=True)),
                ("has_news", models.BooleanField(default=False)),
                ("started_at", models.DateTimeField()),
                ("stage_started_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField(blank=True, null=True)),
                ("canary_groups", models.ManyToManyField(related_name="+", to="vehicles.group")),
                ("groups", models.ManyToManyField(related_name="+", to="vehicles.group")),
                (
                    "model",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="rollouts", to="training.trainedmodel"
                    ),
                ),
                ("reached", models.ManyToManyField(related_name="+", to="vehicles.vehicle")),
                (
                    "started_by",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["-pk"],
            },
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "role",
                    models.CharField(
                        choices=[("current", "Current"), ("beside", "Beside"), ("preloaded", "Preloaded")],
                        max_length=10,
                    ),
                ),
                ("may_drive", models.BooleanField()),
                ("cause", models.TextField()),
                ("assigned_at", models.DateTimeField()),
                ("withdrawn_at", models.DateTimeField(blank=True, null=True)),
                ("installed_at", models.DateTimeField(blank=True, null=True)),
                ("removed_at", models.DateTimeField(blank=True, null=True)),
                (
                    "assigned_by",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "model",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="deliveries",
                        to="training.trainedmodel",
                    ),
                ),
                (
                    "vehicle",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="deliveries", to="vehicles.vehicle"
                    ),
                ),
                (
                    "rollout",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="deliveries",
                        to="rollouts.rollout",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "deliveries",
                "ordering": ["-pk"],
            },
        ),
        migrations.CreateModel(
            name="Assignment",
            fields=[
                (
                    "vehicle",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="vehicles.vehicle",
                    ),
                ),
                ("lineup_json", models.TextField(blank=True)),
                ("installed_json", models.TextField(blank=True)),
                ("acknowledged", models.BooleanField(default=False)),
                ("refused_version", models.PositiveIntegerField(blank=True, null=True)),
                ("downloaded", models.FloatField(blank=True, null=True)),
                ("settings_problem", models.TextField(blank=True)),
                (
                    "pinned",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="training.trainedmodel",
                    ),
                ),
                ("preloaded", models.ManyToManyField(related_name="+", to="training.trainedmodel")),
                (
                    "rollout",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="assignments",
                        to="rollouts.rollout",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Outing",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("was_current", models.BooleanField()),
                ("counts", models.BooleanField(default=True)),
                ("first_heard_at", models.DateTimeField(auto_now_add=True)),
                ("distance_m", models.FloatField()),
                ("watched_s", models.FloatField()),
                ("disagreement_rms", models.FloatField()),
                ("steered_m", models.FloatField()),
                ("steered_s", models.FloatField()),
                ("takeovers", models.PositiveIntegerField()),
                ("tracking_rms", models.FloatField()),
                ("latency_p99_ms", models.FloatField()),
                ("faults", models.PositiveIntegerField()),
                (
                    "model",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="outings", to="training.trainedmodel"
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="outings", to="runs.run"
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["model", "-first_heard_at"], name="rollouts_ou_model_i_3d9862_idx")],
                "constraints": [models.UniqueConstraint(fields=("run", "model"), name="one_outing_a_model")],
            },
        ),
    ]
