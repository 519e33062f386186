from django.conf import settings
from django.db import models
from django.urls import reverse


class Erasure(models.Model):
    """All that stays of an erased run. It keeps the run from coming back, and says what is left to clear."""

    id = models.UUIDField(primary_key=True, help_text="The run's.")
    cut_from = models.UUIDField(null=True, blank=True, db_index=True)
    vehicle = models.ForeignKey("vehicles.Vehicle", models.SET_NULL, null=True, blank=True, related_name="+")
    paths = models.JSONField(default=list, help_text="Its files, of which the car is told that none is wanted.")

    by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, blank=True, related_name="+")
    reason = models.TextField(blank=True)
    erased_at = models.DateTimeField(auto_now_add=True)

    cleared_at = models.DateTimeField(null=True, blank=True, help_text="When the store first held nothing of it.")
    problem = models.TextField(blank=True, help_text="Why the store could not be cleared at the last try.")
    due_at = models.DateTimeField(null=True, blank=True, db_index=True, help_text="When the store is next searched.")

    class Meta:
        ordering = ["-erased_at", "id"]

    def __str__(self) -> str:
        return f"Run {str(self.id)[:8]}"

    def get_absolute_url(self) -> str:
        return reverse("lineage:run", args=[self.id])
