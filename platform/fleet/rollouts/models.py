from django.conf import settings
from django.db import models


class Assignment(models.Model):
    """The model that a car should run."""

    vehicle = models.OneToOneField("vehicles.Vehicle", primary_key=True, on_delete=models.CASCADE)
    model = models.ForeignKey("training.TrainedModel", on_delete=models.PROTECT, related_name="assignments")
    assigned_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, null=True, blank=True, on_delete=models.PROTECT, related_name="+"
    )
    assigned_at = models.DateTimeField(auto_now=True)

    def __str__(self) -> str:
        return f"{self.model} for {self.vehicle}"


class SignedMetadata(models.Model):
    """What a car is told of its assignment: three TUF documents that share a version and are replaced together."""

    vehicle = models.OneToOneField(
        "vehicles.Vehicle", primary_key=True, on_delete=models.CASCADE, related_name="signed_metadata"
    )
    version = models.PositiveBigIntegerField()
    signed_at = models.DateTimeField(db_index=True)
    timestamp = models.TextField()
    snapshot = models.TextField()
    targets = models.TextField()

    def __str__(self) -> str:
        return f"Metadata {self.version} for {self.vehicle}"
