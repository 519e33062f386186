from django.db import models
from django.urls import reverse

from fleet.vehicles.models import Group
from vehiclelogger.capture.rules import Rule


class CaptureRule(models.Model):
    """A `Rule` for the cars of one group, or for those in none. `Rule` holds the limits and the defaults."""

    class Trigger(models.TextChoices):
        DISAGREEMENT = "disagreement", "The model disagrees with the driver"
        TAKEOVER = "takeover", "The driver takes over"
        CONDITION = "condition", "A condition on signals holds"
        RANDOM = "random", "At random"

    group = models.ForeignKey(Group, models.CASCADE, null=True, blank=True, related_name="capture_rules")
    name = models.CharField(max_length=64)
    trigger = models.CharField(max_length=16, choices=Trigger)
    degrees = models.FloatField()
    condition = models.TextField(blank=True)
    before_s = models.FloatField()
    after_s = models.FloatField()
    apart_s = models.FloatField()
    mb_per_hour = models.FloatField()
    accepts_clips = models.BooleanField(default=False, help_text="Its clips are accepted with no review.")

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(fields=["group", "name"], name="one_rule_a_name"),
            models.UniqueConstraint(fields=["name"], condition=models.Q(group=None), name="one_ungrouped_rule_a_name"),
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("captures:rules")

    def for_car(self) -> Rule:
        return Rule.model_validate(self, from_attributes=True)

    @property
    def when(self) -> str:
        match self.trigger:
            case self.Trigger.DISAGREEMENT:
                return f"Model and driver differ by {self.degrees:g}° or more"
            case self.Trigger.CONDITION:
                return self.condition
        return self.get_trigger_display()

    @property
    def extent(self) -> str:
        return f"{self.before_s:g} s before, {self.after_s:g} s after"

    @property
    def limits(self) -> str:
        return f"{self.apart_s:g} s apart, {self.mb_per_hour:g} MB an hour"
