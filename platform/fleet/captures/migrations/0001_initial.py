import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("vehicles", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="CaptureRule",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=64)),
                (
                    "trigger",
                    models.CharField(
                        choices=[
                            ("disagreement", "The model disagrees with the driver"),
                            ("takeover", "The driver takes over"),
                            ("condition", "A condition on signals holds"),
                            ("random", "At random"),
                        ],
                        max_length=16,
                    ),
                ),
                ("degrees", models.FloatField()),
                ("condition", models.TextField(blank=True)),
                ("before_s", models.FloatField()),
                ("after_s", models.FloatField()),
                ("apart_s", models.FloatField()),
                ("mb_per_hour", models.FloatField()),
                (
                    "accepts_clips",
                    models.BooleanField(default=False, help_text="Its clips are accepted with no review."),
                ),
                (
                    "group",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="capture_rules",
                        to="vehicles.group",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "constraints": [
                    models.UniqueConstraint(fields=("group", "name"), name="one_rule_a_name"),
                    models.UniqueConstraint(
                        condition=models.Q(("group", None)), fields=("name",), name="one_ungrouped_rule_a_name"
                    ),
                ],
            },
        ),
    ]
