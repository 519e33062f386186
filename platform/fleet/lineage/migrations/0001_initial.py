import django.db.models.deletion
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
            name="Erasure",
            fields=[
                ("id", models.UUIDField(help_text="The run's.", primary_key=True, serialize=False)),
                ("cut_from", models.UUIDField(blank=True, db_index=True, null=True)),
                (
                    "paths",
                    models.JSONField(
                        default=list, help_text="Its files, of which the car is told that none is wanted."
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                ("erased_at", models.DateTimeField(auto_now_add=True)),
                (
                    "cleared_at",
                    models.DateTimeField(blank=True, help_text="When the store first held nothing of it.", null=True),
                ),
                (
                    "problem",
                    models.TextField(blank=True, help_text="Why the store could not be cleared at the last try."),
                ),
                (
                    "due_at",
                    models.DateTimeField(
                        blank=True, db_index=True, help_text="When the store is next searched.", null=True
                    ),
                ),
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
                    "vehicle",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="vehicles.vehicle",
                    ),
                ),
            ],
            options={
                "ordering": ["-erased_at", "id"],
            },
        ),
    ]
