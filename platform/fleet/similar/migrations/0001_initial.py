import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("analysis", "0001_initial"),
        ("runs", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Sheet",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "source",
                    models.UUIDField(db_index=True, help_text="The run or, for a clip, the run that it was cut from."),
                ),
                (
                    "space",
                    models.CharField(
                        help_text="Stands for the model. Only vectors of one space compare.", max_length=16
                    ),
                ),
                ("first_start_s", models.FloatField()),
                ("span_s", models.FloatField()),
                ("novelty", models.FloatField(default=0)),
                (
                    "rated_among",
                    models.PositiveIntegerField(default=0, help_text="How many sheets its space had then."),
                ),
                ("centre", models.BinaryField()),
                ("codes", models.BinaryField()),
                (
                    "analysis",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="analysis.analysis"
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.run"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Embedding",
            fields=[
                (
                    "id",
                    models.BigIntegerField(
                        help_text="The sheet's id times IDS_A_SHEET, plus its place there.",
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("offset_s", models.FloatField(help_text="From the first frame of the video file.")),
                (
                    "lot",
                    models.IntegerField(
                        db_index=True, help_text="Drawn at random, so the lowest are a sample of the fleet."
                    ),
                ),
                ("vector", models.BinaryField(help_text="Of length 1, in half precision.")),
                (
                    "sheet",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="similar.sheet"
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="sheet",
            index=models.Index(fields=["space", "rated_among", "id"], name="similar_she_space_50c244_idx"),
        ),
    ]
