from django.conf import settings
from django.db import models
from django.urls import reverse

from fleet.rollouts.judging import Criteria
from vehiclelogger.runs.manifest import ModelRecord
from vehiclelogger.sync.protocol import Lineup


class Plan(models.Model):
    """How an approved model reaches the cars. There is one row, and every change to a rollout locks it."""

    staged = models.BooleanField(default=False)
    """Not derived from the groups: if the last of them is deleted, models must wait, and not go to every car."""
    canary_groups = models.ManyToManyField("vehicles.Group", related_name="+")
    automatic = models.BooleanField(default=True)
    """A stage advances by itself on enough evidence."""
    distance_km = models.FloatField(default=20)
    tolerance_percent = models.FloatField(default=20)
    latency_ms = models.FloatField(default=100)
    approves_for_shadow = models.BooleanField(default=False)

    class Meta:
        verbose_name = "rollout plan"

    def __str__(self) -> str:
        return "the rollout plan"

    def get_absolute_url(self) -> str:
        return reverse("rollouts:plan")

    @property
    def summary(self) -> str:
        if not self.staged:
            return "An approved model goes to every car of its rig at once."
        groups = ", ".join(map(str, self.canary_groups.all())) or "groups that no longer exist"
        how = f"by itself after {self.distance_km:g} km" if self.automatic else "by hand"
        return (
            f"An approved model is first tried in {groups}. A stage advances {how}, and halts if the model is more "
            f"than {self.tolerance_percent:g}% worse than the one in service."
        )

    @property
    def criteria(self) -> Criteria:
        return Criteria(self.distance_km * 1000, self.tolerance_percent / 100, self.latency_ms)


class Rollout(models.Model):
    """One model on its way to the cars of its rig. A car runs that of the newest active rollout that reaches it."""

    class Stage(models.TextChoices):
        SHADOW = "shadow"
        CANARY = "canary"
        ALL = "all"

    class State(models.TextChoices):
        ACTIVE = "active"
        HALTED = "halted"
        ROLLED_BACK = "rolled_back", "Rolled back"
        SUPERSEDED = "superseded"

    model = models.ForeignKey("training.TrainedModel", models.PROTECT, related_name="rollouts")
    rig = models.CharField(max_length=16, db_index=True)
    may_drive = models.BooleanField()
    """As the model stood at the start. One that a person confirms later goes through the stages again."""
    everyone = models.BooleanField(default=True)
    groups = models.ManyToManyField("vehicles.Group", related_name="+")
    """Whom the last stage reaches, if not everyone."""
    staged = models.BooleanField()
    canary_groups = models.ManyToManyField("vehicles.Group", related_name="+")

    stage = models.CharField(max_length=8, choices=Stage)
    state = models.CharField(max_length=16, choices=State, default=State.ACTIVE, db_index=True)
    paused = models.BooleanField(default=False)
    reached = models.ManyToManyField("vehicles.Vehicle", related_name="+")
    """The cars that had it when it was paused. They keep it, and no other gets it."""
    replaced = models.BooleanField(default=False)
    """A newer one has reached everyone. This one is what a rollback returns to."""
    reason = models.TextField(blank=True)
    """Why it ended."""
    has_news = models.BooleanField(default=False)
    """It is due to be judged."""

    started_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, blank=True, related_name="+")
    started_at = models.DateTimeField()
    stage_started_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"Rollout {self.pk} of model {self.model_id}"

    def get_absolute_url(self) -> str:
        return reverse("rollouts:rollout", args=[self.pk])

    @property
    def open(self) -> bool:
        return self.state == self.State.ACTIVE and not self.replaced

    @property
    def on_trial(self) -> bool:
        return self.state == self.State.ACTIVE and self.stage != self.Stage.ALL

    @property
    def next_stage(self) -> str | None:
        return self.Stage.values[self.Stage.values.index(self.stage) + 1] if self.on_trial else None

    @property
    def status(self) -> str:
        if self.state != self.State.ACTIVE:
            return self.get_state_display()
        if self.replaced:
            return "Replaced"
        if self.paused:
            return "Paused"
        return {"shadow": "In shadow", "canary": "On the canary"}.get(self.stage, "In service")


class Assignment(models.Model):
    """What a car should run, and what it says that it does. Line-ups are JSON as text, which a query can compare."""

    vehicle = models.OneToOneField("vehicles.Vehicle", models.CASCADE, primary_key=True)
    pinned = models.ForeignKey("training.TrainedModel", models.PROTECT, null=True, blank=True, related_name="+")
    preloaded = models.ManyToManyField("training.TrainedModel", related_name="+")

    lineup_json = models.TextField(blank=True)
    """Empty until it is first assigned a model."""
    rollout = models.ForeignKey(Rollout, models.SET_NULL, null=True, blank=True, related_name="assignments")

    installed_json = models.TextField(blank=True)
    acknowledged = models.BooleanField(default=False)
    """The car has reported since the line-up last changed."""
    refused_version = models.PositiveIntegerField(null=True, blank=True)
    downloaded = models.FloatField(null=True, blank=True)
    settings_problem = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"The assignment of {self.vehicle}"

    @property
    def lineup(self) -> Lineup:
        return Lineup.model_validate_json(self.lineup_json or "{}")

    @property
    def installed(self) -> Lineup:
        return Lineup.model_validate_json(self.installed_json or "{}")


class Delivery(models.Model):
    """One model's time in one car, in one role: when it was assigned, and when the car really had it."""

    class Role(models.TextChoices):
        CURRENT = "current"
        BESIDE = "beside"
        PRELOADED = "preloaded"

    vehicle = models.ForeignKey("vehicles.Vehicle", models.CASCADE, related_name="deliveries")
    model = models.ForeignKey("training.TrainedModel", models.PROTECT, related_name="deliveries")
    role = models.CharField(max_length=10, choices=Role)
    may_drive = models.BooleanField()
    rollout = models.ForeignKey(Rollout, models.SET_NULL, null=True, blank=True, related_name="deliveries")
    cause = models.TextField()
    assigned_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, blank=True, related_name="+")
    assigned_at = models.DateTimeField()
    withdrawn_at = models.DateTimeField(null=True, blank=True)
    installed_at = models.DateTimeField(null=True, blank=True)
    removed_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["-pk"]
        verbose_name_plural = "deliveries"

    def __str__(self) -> str:
        return f"Model {self.model_id} for {self.vehicle}"


class Outing(models.Model):
    """How one model did in one run that a car recorded: a `ModelRecord`, in columns."""

    run = models.ForeignKey("runs.Run", models.CASCADE, related_name="outings")
    model = models.ForeignKey("training.TrainedModel", models.CASCADE, related_name="outings")
    was_current = models.BooleanField()
    counts = models.BooleanField(default=True)
    """False where a longer run of the same drive has this model in this role."""
    first_heard_at = models.DateTimeField(auto_now_add=True)

    distance_m = models.FloatField()
    watched_s = models.FloatField()
    disagreement_rms = models.FloatField()
    steered_m = models.FloatField()
    steered_s = models.FloatField()
    takeovers = models.PositiveIntegerField()
    tracking_rms = models.FloatField()
    latency_p99_ms = models.FloatField()
    faults = models.PositiveIntegerField()

    FIGURES = (
        *("distance_m", "watched_s", "disagreement_rms", "steered_m", "steered_s"),
        *("takeovers", "tracking_rms", "latency_p99_ms", "faults"),
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "model"], name="one_outing_a_model")]
        indexes = [models.Index(fields=["model", "-first_heard_at"])]

    def __str__(self) -> str:
        return f"Model {self.model_id} in run {self.run_id}"

    @property
    def record(self) -> ModelRecord:
        return ModelRecord(version=self.model_id, **{name: getattr(self, name) for name in self.FIGURES})


class GroupSettings(models.Model):
    group = models.OneToOneField("vehicles.Group", models.CASCADE, primary_key=True, related_name="+")
    profile = models.TextField()
    """A `vehiclelogger.group_profile.GroupProfile`, as it was typed."""

    def __str__(self) -> str:
        return f"The profile of {self.group}"


class SignedMetadata(models.Model):
    """What a car is told: three TUF documents that share a version, and the small files that they name."""

    vehicle = models.OneToOneField("vehicles.Vehicle", models.CASCADE, primary_key=True, related_name="signed_metadata")
    version = models.PositiveBigIntegerField()
    root_version = models.PositiveIntegerField()
    signed_at = models.DateTimeField()
    timestamp = models.TextField()
    snapshot = models.TextField()
    targets = models.TextField()
    files = models.JSONField()

    def __str__(self) -> str:
        return f"Metadata {self.version} for {self.vehicle}"


class Aliases(models.Model):
    """What MLflow last heard."""

    dataset = models.OneToOneField("training.Dataset", models.CASCADE, primary_key=True, related_name="+")
    told = models.JSONField(default=dict)

    def __str__(self) -> str:
        return f"The aliases of {self.dataset}"


class Channel(models.Model):
    """Somewhere that hears of rollouts."""

    class Kind(models.TextChoices):
        EMAIL = "email", "E-mail"
        WEBHOOK = "webhook"

    kind = models.CharField(max_length=8, choices=Kind)
    address = models.TextField()
    label = models.TextField()
    """What is shown of the address. A webhook's path is often its password."""
    secret = models.CharField(max_length=64, blank=True)

    class Meta:
        ordering = ["pk"]
        verbose_name = "notification channel"

    def __str__(self) -> str:
        return self.label


class Notice(models.Model):
    """One event for one channel. It is written with the change that it tells of, and sent after the commit."""

    id = models.UUIDField(primary_key=True)
    channel = models.ForeignKey(Channel, models.CASCADE, related_name="notices")
    event = models.JSONField()
    created_at = models.DateTimeField(auto_now_add=True)
    attempts = models.PositiveIntegerField(default=0)
    due_at = models.DateTimeField(null=True, blank=True, db_index=True)
    """None once it is sent, or given up."""
    sent_at = models.DateTimeField(null=True, blank=True)
    problem = models.TextField(blank=True)

    class Meta:
        ordering = ["-created_at"]

    def __str__(self) -> str:
        return f"Notice {self.pk}"
