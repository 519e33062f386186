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
    ]
