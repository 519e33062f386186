from django.conf import settings
from django.db import models
from django.urls import reverse

from pipelines.datasets.routes import RouteOverlap
from pipelines.datasets.splits import SHARES
from pipelines.datasets.version import Split
from pipelines.outputs import STAGES, GateReport


class Dataset(models.Model):
    """The accepted runs of one rig, and how to train on them."""

    class HoldOut(models.TextChoices):
        RUN = "run"
        DAY = "day"
        AREA = "area"

    name = models.SlugField(max_length=100, unique=True)
    rig = models.CharField(max_length=16, db_index=True)
    rig_label = models.TextField(blank=True)
    simulated = models.BooleanField(default=False)
    overrides = models.JSONField(default=list, blank=True)
    """Parameters that differ from the defaults, each as KEY=VALUE."""
    trigger_minutes = models.FloatField(null=True, blank=True)
    """How much newly accepted driving starts a job. None follows the platform's setting."""
    hold_out = models.CharField(max_length=8, choices=HoldOut, default=HoldOut.RUN)
    """What the test split keeps apart from training, for drives whose split is not yet fixed."""
    model_in_service = models.ForeignKey(
        "TrainedModel", null=True, blank=True, on_delete=models.PROTECT, related_name="+"
    )
    aliased_model = models.ForeignKey("TrainedModel", null=True, blank=True, on_delete=models.PROTECT, related_name="+")
    """The model that MLflow last heard was in service."""
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class Version(models.Model):
    """A `dataset.json` that was trained on or pulled. A bundle names it by its hash."""

    dataset = models.ForeignKey(Dataset, on_delete=models.PROTECT, related_name="versions")
    sha256 = models.CharField(max_length=64)
    commit = models.CharField(max_length=40)
    """The first that held it."""
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "sha256"], name="one_version_a_hash")]

    def __str__(self) -> str:
        return self.commit[:12]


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
    automatic = models.BooleanField(default=False)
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
    report = models.TextField(blank=True)
    """The gate's JSON. As text, because PostgreSQL's JSON would put the figures in another order."""
    compared_with = models.ForeignKey("self", null=True, blank=True, on_delete=models.PROTECT, related_name="+")
    """The model in service, whose figures the report gives beside this one's."""
    route = models.JSONField(null=True, blank=True)

    commit = models.CharField(max_length=40, blank=True)
    """The dataset version that it was judged on."""
    submitted = models.BooleanField(default=False)
    trained_on = models.ForeignKey(Version, null=True, blank=True, on_delete=models.PROTECT, related_name="+")
    """For a submitted model this is the bundle's own word, and None if it names no version of the dataset."""
    code_version = models.CharField(max_length=100, blank=True)
    stretches = models.JSONField(default=dict, blank=True)
    """Each run's stretches, by run id."""
    mlflow_run = models.CharField(max_length=32, blank=True)
    mlflow_version = models.CharField(max_length=16, blank=True)

    decision = models.CharField(max_length=16, choices=Decision, default=Decision.UNDECIDED)
    decided_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, null=True, blank=True, on_delete=models.PROTECT, related_name="+"
    )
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

    @property
    def split_durations_ns(self) -> dict[Split, int]:
        durations_ns = dict.fromkeys(SHARES, 0)
        for stretches in self.stretches.values():
            for stretch in stretches:
                durations_ns[stretch["split"]] += stretch["end_ns"] - stretch["start_ns"]
        return durations_ns
