from datetime import datetime, time
from functools import cache

from django.conf import settings
from django.db import models
from django.urls import reverse

from fleet.runs.templatetags.formats import duration_ns
from fleet.training import triggers
from fleet.training.selection import Selection
from pipelines.datasets.routes import RouteOverlap
from pipelines.datasets.version import Split, StoredModel
from pipelines.outputs import STAGES, GateReport
from pipelines.params import Params
from vehiclelogger.units import NS_PER_S


@cache
def _default_recipe() -> str:
    return Params.load().recipe


class Dataset(models.Model):
    """A named selection of one rig's accepted runs, and how and when to train on them."""

    class HoldOut(models.TextChoices):
        RUN = "run"
        DAY = "day"
        AREA = "area"

    class Trigger(models.TextChoices):
        MINUTES = "minutes", "After enough new driving"
        SCHEDULE = "schedule", "On a schedule"
        MANUAL = "manual", "Only on request"

    name = models.SlugField(max_length=100, unique=True)
    rig = models.CharField(max_length=16, db_index=True)
    rig_label = models.TextField(blank=True)
    simulated = models.BooleanField(default=False)
    is_default = models.BooleanField(default=False)
    """It appeared by itself, with its rig's first accepted run."""
    criteria = models.JSONField(default=dict, blank=True)
    overrides = models.JSONField(default=list, blank=True)
    """Parameters that differ from the defaults, each as KEY=VALUE. The recipe is one of them."""
    hold_out = models.CharField(max_length=8, choices=HoldOut, default=HoldOut.RUN)
    """What the test split keeps apart from training, for drives whose split is not yet fixed."""
    thin_above = models.FloatField(default=1)
    """Training leaves out frames that are more similar than this to one that it has. 1 keeps them all."""

    trigger = models.CharField(max_length=8, choices=Trigger, default=Trigger.MINUTES)
    trigger_minutes = models.FloatField(null=True, blank=True)
    """How much newly accepted driving starts a job. None follows the platform's setting."""
    schedule_days = models.JSONField(default=list, blank=True)
    """Monday is 0. Empty stands for every day."""
    schedule_time = models.TimeField(default=time(2))
    scheduled_at = models.DateTimeField(null=True, blank=True)
    given = models.ManyToManyField("runs.Run", related_name="+")
    """The runs that one of its trainings has had, which are therefore not new."""

    # Counted at each acceptance and by a timer, so that a list need not count.
    run_count = models.PositiveIntegerField(default=0)
    driving_ns = models.BigIntegerField(default=0)
    new_ns = models.BigIntegerField(default=0)
    counted_at = models.DateTimeField(null=True, blank=True)

    model_in_service = models.ForeignKey(
        "TrainedModel", null=True, blank=True, on_delete=models.PROTECT, related_name="+"
    )
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(fields=["rig"], condition=models.Q(is_default=True), name="one_default_a_rig")
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("training:dataset", args=[self.pk])

    @property
    def selection(self) -> Selection:
        return Selection.model_validate(self.criteria)

    @property
    def recipe(self) -> str:
        values = {key.strip(): value.strip() for key, _, value in (each.partition("=") for each in self.overrides)}
        return str(values.get("recipe") or _default_recipe())

    @property
    def is_thinned(self) -> bool:
        return self.thin_above < 1

    @property
    def trains_after_ns(self) -> int:
        minutes = triggers.platform_minutes() if self.trigger_minutes is None else self.trigger_minutes
        return max(round(minutes * 60 * NS_PER_S), 1)

    @property
    def trigger_rule(self) -> str:
        if self.trigger == self.Trigger.MINUTES:
            return f"After {duration_ns(self.trains_after_ns)} of new driving"
        if self.trigger == self.Trigger.SCHEDULE:
            days = ", ".join(triggers.WEEKDAYS[day] for day in self.schedule_days)
            return f"Every {days or 'day'} at {self.schedule_time:%H:%M} UTC"
        return str(self.Trigger.MANUAL.label)

    def next_scheduled(self, after: datetime) -> datetime | None:
        scheduled = self.trigger == self.Trigger.SCHEDULE
        return triggers.next_time(self.schedule_days, self.schedule_time, after) if scheduled else None


class Version(models.Model):
    """A commit that was trained on, judged on or pulled."""

    dataset = models.ForeignKey(Dataset, on_delete=models.PROTECT, related_name="versions")
    commit = models.CharField(max_length=40)
    sha256 = models.CharField(max_length=64)
    """Of its `dataset.json`, by which a bundle names it."""
    params = models.JSONField(default=dict, blank=True)
    run_count = models.PositiveIntegerField(default=0)
    train_ns = models.BigIntegerField(default=0)
    validation_ns = models.BigIntegerField(default=0)
    test_ns = models.BigIntegerField(default=0)
    thinning = models.JSONField(null=True, blank=True)
    held_erased = models.BooleanField(default=False)
    """One of its runs has been erased, so it cannot be rebuilt."""
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-pk"]
        constraints = [models.UniqueConstraint(fields=["dataset", "commit"], name="one_version_a_commit")]

    def __str__(self) -> str:
        return self.commit[:12]

    def get_absolute_url(self) -> str:
        return reverse("training:version", args=[self.pk])

    @property
    def split_durations_ns(self) -> dict[Split, int]:
        return {"train": self.train_ns, "validation": self.validation_ns, "test": self.test_ns}


class VersionStretch(models.Model):
    """A range of a run that a version holds."""

    version = models.ForeignKey(Version, on_delete=models.CASCADE, related_name="stretches", db_index=False)
    run_id = models.UUIDField(db_index=True)
    """No foreign key: that a version held a run stays true when the run is erased."""
    start_ns = models.BigIntegerField()
    end_ns = models.BigIntegerField()
    split = models.CharField(max_length=10)

    class Meta:
        indexes = [models.Index(fields=["version", "run_id"])]

    def __str__(self) -> str:
        return f"{self.split} of {self.run_id}"


class Job(models.Model):
    """One training. This row is the truth: the broker's messages only say "look at it"."""

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        SUCCEEDED = "succeeded"
        FAILED = "failed"
        CANCELLED = "cancelled"

    ACTIVE = (State.QUEUED, State.RUNNING)
    PUBLISHING = "publish"
    """The stage that follows the pipeline's own."""

    dataset = models.ForeignKey(Dataset, on_delete=models.PROTECT, related_name="jobs")
    state = models.CharField(max_length=16, choices=State, default=State.QUEUED, db_index=True)
    trigger = models.CharField(max_length=8, choices=Dataset.Trigger, default=Dataset.Trigger.MANUAL)
    requested_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, null=True, blank=True, on_delete=models.PROTECT, related_name="+"
    )
    overrides = models.JSONField(default=list, blank=True)
    submission = models.JSONField(null=True, blank=True)
    """The outside bundle that this job judges, in place of training one."""
    cancelled_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, null=True, blank=True, on_delete=models.PROTECT, related_name="+"
    )
    runs = models.ManyToManyField("runs.Run", related_name="jobs")
    """Kept only until the job ends. After that its version says what it had."""
    run_count = models.PositiveIntegerField(default=0)

    attempt = models.PositiveIntegerField(default=0)
    """The fence: a worker may write only while this is still the number that it claimed."""
    outages = models.PositiveIntegerField(default=0)
    """Attempts that ended only because the store did not answer."""
    due_at = models.DateTimeField()
    """When a queued job is sent again, or a running job's lease ends."""

    stage = models.CharField(max_length=32, blank=True)
    progress = models.FloatField(default=0)
    """The finished share of the stage."""
    seconds_left = models.FloatField(null=True, blank=True)
    curve = models.JSONField(default=dict, blank=True)
    """Each metric's [step, value] pairs."""
    failure = models.TextField(blank=True)
    log = models.TextField(blank=True)

    mlflow_run = models.CharField(max_length=32, blank=True)
    result = models.JSONField(null=True, blank=True)
    """What an attempt has put in the store, so that the next one need not train again."""

    created_at = models.DateTimeField(auto_now_add=True)
    started_at = models.DateTimeField(null=True, blank=True)
    finished_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["-pk"]
        constraints = [
            models.UniqueConstraint(
                fields=["dataset"], condition=models.Q(state__in=["queued", "running"]), name="one_active_job"
            )
        ]

    def __str__(self) -> str:
        return f"Job {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("training:job", args=[self.pk])

    @property
    def active(self) -> bool:
        return self.state in self.ACTIVE

    @property
    def can_retry(self) -> bool:
        return self.state in (self.State.FAILED, self.State.CANCELLED)

    @property
    def stages(self) -> list[str]:
        return [*(STAGES[-1:] if self.submission else STAGES), self.PUBLISHING]

    @property
    def seconds_taken(self) -> float | None:
        return (self.finished_at - self.started_at).total_seconds() if self.finished_at and self.started_at else None


class TrainedModel(models.Model):
    """A judged bundle. Its primary key is the version that cars see."""

    class Decision(models.TextChoices):
        UNDECIDED = "undecided"
        APPROVED = "approved"
        REJECTED = "rejected"

    dataset = models.ForeignKey(Dataset, on_delete=models.PROTECT, related_name="trained_models")
    job = models.OneToOneField(Job, null=True, blank=True, on_delete=models.PROTECT, related_name="model")

    bundle_key = models.CharField(max_length=200)
    bundle_sha256 = models.CharField(max_length=64)
    bundle_size = models.PositiveBigIntegerField()
    weights_sha256 = models.CharField(max_length=64, blank=True)
    gate_passed = models.BooleanField()
    shadow_only = models.BooleanField(default=True)
    """The gate had no closed-loop result."""
    for_cars = models.BooleanField(default=True)
    """If not, it serves an analyser, and can never be rolled out."""
    report = models.TextField(blank=True)
    """The gate's JSON. As text, because PostgreSQL's JSON would put the figures in another order."""
    compared_with = models.ForeignKey("self", null=True, blank=True, on_delete=models.PROTECT, related_name="+")
    """The model in service, whose figures the report gives beside this one's."""
    route = models.JSONField(null=True, blank=True)

    commit = models.CharField(max_length=40, blank=True)
    """That of the version that it was judged on."""
    judged_on = models.ForeignKey(Version, null=True, blank=True, on_delete=models.PROTECT, related_name="judged")
    submitted = models.BooleanField(default=False)
    trained_on = models.ForeignKey(Version, null=True, blank=True, on_delete=models.PROTECT, related_name="trained")
    """For a submitted model this is the bundle's own word, and None if it names no version of the dataset."""
    code_version = models.CharField(max_length=100, blank=True)
    started_from = models.ForeignKey("self", null=True, blank=True, on_delete=models.PROTECT, related_name="fine_tuned")
    """The model whose weights its training began with."""
    saw_erased = models.BooleanField(default=False)
    """Its dataset version, or that of a model that it started from, held a run that has been erased."""
    mlflow_run = models.CharField(max_length=32, blank=True)
    mlflow_version = models.CharField(max_length=16, blank=True)

    decision = models.CharField(max_length=16, choices=Decision, default=Decision.UNDECIDED)
    decided_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, null=True, blank=True, on_delete=models.PROTECT, related_name="+"
    )
    approved_by_policy = models.BooleanField(default=False)
    """Approved for shadow mode only, and by no person. One may still confirm or reject it."""
    decided_at = models.DateTimeField(null=True, blank=True)
    reason = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-pk"]
        constraints = [
            models.CheckConstraint(
                condition=models.Q(gate_passed=True) | ~models.Q(decision="approved"), name="approved_passed_the_gate"
            )
        ]

    def __str__(self) -> str:
        return f"Model {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("training:model", args=[self.pk])

    @property
    def in_service(self) -> bool:
        return bool(self.dataset.model_in_service_id == self.pk)

    @property
    def awaits_person(self) -> bool:
        return bool(self.decision == self.Decision.UNDECIDED or self.approved_by_policy)

    @property
    def stored(self) -> StoredModel:
        return StoredModel(
            version=self.pk,
            bundle_key=self.bundle_key,
            bundle_sha256=self.bundle_sha256,
            weights_sha256=self.weights_sha256 or None,
        )

    @property
    def gate(self) -> GateReport:
        return GateReport.model_validate_json(self.report)

    @property
    def route_overlap(self) -> RouteOverlap | None:
        return RouteOverlap.model_validate(self.route) if self.route else None

    @property
    def provenance(self) -> str:
        """What is known of a submitted model's training."""
        if self.trained_on:
            return f"Trained elsewhere, on dataset version {self.trained_on} by its bundle's own word."
        return (
            "Trained elsewhere on unknown data: its bundle names no version of this dataset. "
            "If it has seen the test driving, the gate's figures flatter it."
        )
