import uuid

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Group",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=64, unique=True)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Vehicle",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ("name", models.CharField(max_length=64, unique=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("rig", models.CharField(blank=True, help_text="That of its latest run.", max_length=16)),
                ("code_hash", models.CharField(blank=True, db_index=True, max_length=64)),
                ("code_expires_at", models.DateTimeField(blank=True, null=True)),
                ("token_hash", models.CharField(blank=True, db_index=True, max_length=64)),
                ("enrolled_at", models.DateTimeField(blank=True, null=True)),
                ("rotation_salt", models.CharField(blank=True, max_length=64)),
                ("next_token_hash", models.CharField(blank=True, db_index=True, max_length=64)),
                ("token_rotated_at", models.DateTimeField(blank=True, null=True)),
                ("last_seen", models.DateTimeField(blank=True, null=True)),
                ("logger_version", models.CharField(blank=True, max_length=200)),
                ("parked", models.BooleanField(default=True)),
                ("model_version", models.PositiveIntegerField(blank=True, null=True)),
                ("update_problem", models.TextField(blank=True)),
                ("pending_files", models.PositiveBigIntegerField(default=0)),
                ("pending_bytes", models.PositiveBigIntegerField(default=0)),
                ("checkup", models.JSONField(blank=True, null=True)),
                ("health", models.CharField(blank=True, max_length=16)),
                ("calibration", models.JSONField(blank=True, null=True)),
                (
                    "group",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="vehicles",
                        to="vehicles.group",
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
    ]
