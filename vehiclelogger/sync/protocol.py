"""What car and platform say to each other. Both sides import these models.

Every path lies under `API_PREFIX`; all but `enrol` need `Authorization: Bearer TOKEN`.

    POST enrol                    EnrolRequest -> Enrolment
    POST report                   Report       -> Instructions
    PUT  runs/ID                  RunHeader    -> RunState      as often as the run grows
    POST runs/ID/uploads          FileRef      -> UploadPlan    starts or resumes an upload
    POST runs/ID/uploads/finish   FileRef      -> RunState      the platform verifies it afterwards
    POST probe                    Probe        -> UploadPlan    one part, which nothing reads: for `doctor`
    GET  trust/metadata/NAME      TUF metadata for this car: N.root.json, timestamp.json, snapshot.json, targets.json
    GET  trust/targets/PATH       a file that the metadata names; a bundle also from an offset, with `Range`

A refusal is `{"detail": "one line"}` with a 4xx status.
"""

from datetime import date
from typing import Annotated, Literal
from uuid import UUID

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from vehiclelogger.doctor.findings import Verdict
from vehiclelogger.runs.manifest import FilePath, Name, Text

API_PREFIX = "api/car/"
PART_BYTES = 5 * 2**20
"""The least that S3 allows, because a part that is cut off is sent again from its start."""

ASSIGNMENT_TARGET = "assignment.json"
"""An `Assignment`. Every car's TUF metadata names it, with a `Signing` as its `custom` field."""
PROFILE_TARGET, RULES_TARGET = "profile.toml", "capture-rules.json"
"""Named only if the car's group has them."""
MAX_DOCUMENT_BYTES = 2**18
MAX_PRELOADED = 8
MAX_METADATA_VERSION = 2**53

MAX_LINE = 1000
MAX_FINDINGS = 200

Line = Annotated[str, Field(max_length=MAX_LINE, pattern=r"^[^\x00]*$")]
Count = Annotated[int, Field(ge=0, lt=2**62)]
ModelVersion = Annotated[int, Field(gt=0, lt=2**31)]


class Wire(BaseModel):
    """Unknown fields are ignored, so that either side can be upgraded first."""

    model_config = ConfigDict(frozen=True)


class EnrolRequest(Wire):
    code: Text
    logger_version: Text


class Enrolment(Wire):
    vehicle_id: UUID
    vehicle_name: str
    token: str
    root: str
    """The TUF root metadata, which the car pins."""


def bundle_target(sha256: str) -> str:
    return f"models/{sha256}.bundle"


class Model(Wire):
    version: ModelVersion
    sha256: Annotated[str, Field(pattern="^[0-9a-z]{0,64}$")]
    may_drive: bool = False


class Lineup(Wire):
    """See `vehiclelogger.driving.store.Lineup`."""

    current: Model | None = None
    beside: Model | None = None
    preloaded: Annotated[tuple[Model, ...], Field(max_length=MAX_PRELOADED + 1)] = ()

    @property
    def models(self) -> list[Model]:
        return [model for model in (self.current, self.beside, *self.preloaded) if model]


class Assignment(Wire):
    lineup: Lineup | None = None
    """None for a car that was never assigned a model: it keeps whatever it has."""


class Signing(Wire):
    vehicle_id: UUID
    signed_at: AwareDatetime


class Check(Wire):
    check: Line
    verdict: Verdict
    text: Line


class Checkup(Wire):
    """What `vehiclelogger doctor` found."""

    at: AwareDatetime
    findings: Annotated[list[Check], Field(max_length=MAX_FINDINGS)]


class CalibrationSummary(Wire):
    measured_on: date
    cameras: Annotated[list[Name], Field(max_length=64)]
    steering_offset_rad: Annotated[float, Field(allow_inf_nan=False)]


class Report(Wire):
    logger_version: Text
    parked: bool
    model_version: ModelVersion | None = None
    """The model that it runs, which on a track day is the driver's choice."""
    lineup: Lineup = Lineup()
    """The assignment that it has installed."""
    metadata_version: Annotated[int, Field(ge=0, le=MAX_METADATA_VERSION)] = 0
    """The newest that it has verified. It will refuse any below that."""
    update_problem: Annotated[str, Field(max_length=MAX_LINE)] = ""
    """Why the car does not run the model that it was assigned."""
    refused_version: ModelVersion | None = None
    """A model that has failed the car's checks more than once."""
    downloaded: Annotated[float, Field(ge=0, le=1)] | None = None
    """The share that it has of a bundle on its way."""
    settings_problem: Line = ""
    """Why it has not taken its group's profile or capture rules."""
    pending_files: Count = 0
    pending_bytes: Count = 0
    checkup: Checkup | None = None
    calibration: CalibrationSummary | None = None
    """These two are sent only when they are news."""

    @property
    def standing(self) -> dict[str, object]:
        """What the platform should hear at once when it changes."""
        return self.model_dump(exclude={"metadata_version", "pending_files", "pending_bytes", "checkup", "calibration"})


class FileRef(Wire):
    path: FilePath


class Probe(Wire):
    size: Annotated[int, Field(gt=0, le=PART_BYTES)]


class Instructions(Wire):
    metadata_version: int = 0
    """That of the car's signed metadata, which it need not fetch if it has it."""
    resend: list[UUID] = []
    """Runs of which the platform lacks a file. The car declares them again, and sends what it still has."""
    video_wanted: list[UUID] = []
    """Runs whose video a reviewer has asked for. It goes before other video, whatever the link and the budget."""
    new_token: str = Field(default="", repr=False)
    """To use from now on. The old token holds until this one is first shown."""


class RunState(Wire):
    files: dict[str, Literal["missing", "verifying", "confirmed"]]
    """By path. A file whose hash proved wrong is `missing` again."""


class Part(Wire):
    offset: int
    size: int
    url: str
    """Presigned for one PUT of exactly these bytes."""


class UploadPlan(Wire):
    parts: list[Part]
    """Only those that the store does not hold yet."""
