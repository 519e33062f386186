"""What a reviewer says of a run, and asks of its car."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from fleet.accounts import audit
from fleet.accounts.access import require
from fleet.accounts.models import Role, User
from fleet.review.models import Annotation
from fleet.runs.models import Run, RunFile
from fleet.texts import clean_name, clean_prose
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.manifest import camera_track
from vehiclelogger.units import NS_PER_S

MAX_ANNOTATIONS = 1000

_ADDED = {"tag": "tagged", "exclusion": "excluded driving of", "note": "wrote a note on"}
_REMOVED = {"tag": "removed a tag from", "exclusion": "removed an exclusion from", "note": "removed a note from"}


@transaction.atomic
def annotate(
    *,
    run: Run,
    kind: Annotation.Kind,
    text: str,
    by: User | None,
    start_ns: int | None = None,
    end_ns: int | None = None,
) -> Annotation:
    """Tag, exclude or comment on a range, or without one the whole run. Saying the same twice adds nothing."""
    require(by, Role.REVIEWER)
    _check_range(run, kind, start_ns, end_ns)
    said = {"kind": kind, "text": _cleaned(kind, text), "start_ns": start_ns, "end_ns": end_ns}
    Run.objects.select_for_update().only("pk").get(pk=run.pk)  # Two requests at once would both find nothing.
    if known := run.annotations.filter(**said).first():
        return known
    if run.annotations.count() >= MAX_ANNOTATIONS:
        raise FleetloopError(f"A run holds at most {MAX_ANNOTATIONS} tags, exclusions and notes. Remove some first.")
    annotation = run.annotations.create(**said, by=by)
    audit.record(by, _ADDED[kind], run, detail=_described(annotation))
    return annotation


@transaction.atomic
def remove_annotation(*, annotation: Annotation, by: User | None) -> None:
    require(by, Role.REVIEWER)
    if Annotation.objects.filter(pk=annotation.pk).delete()[0]:
        audit.record(by, _REMOVED[annotation.kind], annotation.run, detail=_described(annotation))


def missing_video(run: Run) -> QuerySet[RunFile]:
    return run.files.filter(state=RunFile.State.MISSING, path__contains=f"/{camera_track('')}")


@transaction.atomic
def ask_for_video(*, run: Run, by: User | None) -> None:
    """The car hears of it when it next reports."""
    require(by, Role.REVIEWER)
    if run.vehicle_id is None:
        raise FleetloopError(f"{run} was imported, so there is no car to ask. Import its folder again, with the video.")
    if not missing_video(run).exists():
        raise FleetloopError(f"No video of {run} is left in the car. Reload the page to see it.")
    if Run.objects.filter(pk=run.pk, video_wanted_at=None).update(video_wanted_at=timezone.now()):
        audit.record(by, "asked for the video of", run)
    run.refresh_from_db(fields=["video_wanted_at"])


def _cleaned(kind: Annotation.Kind, text: str) -> str:
    if kind == Annotation.Kind.TAG:
        return clean_name(text.lower(), "A tag")
    prose = clean_prose(text, "A note" if kind == Annotation.Kind.NOTE else "The reason")
    if kind == Annotation.Kind.NOTE and not prose:
        raise FleetloopError("The note is empty. Write something first.")
    return prose


def _check_range(run: Run, kind: Annotation.Kind, start_ns: int | None, end_ns: int | None) -> None:
    if start_ns is None and end_ns is None:
        return
    if start_ns is None or end_ns is None:
        raise FleetloopError("A range has a start and an end. Give both, or neither for the whole run.")
    if end_ns < start_ns or (end_ns == start_ns and kind != Annotation.Kind.NOTE):
        raise FleetloopError("The range must end after it starts. Only a note can be on one moment.")
    if start_ns > run.duration_ns or end_ns < run.start_ns:
        first_s, last_s = run.start_ns / NS_PER_S, run.duration_ns / NS_PER_S
        raise FleetloopError(f"The range lies outside the run. Choose one between {first_s:g} s and {last_s:g} s.")


def _described(annotation: Annotation) -> str:
    if annotation.start_ns is None or annotation.end_ns is None:
        place = "The whole run"
    else:
        place = f"From {annotation.start_ns / NS_PER_S:.2f} s to {annotation.end_ns / NS_PER_S:.2f} s"
    return f"{place}: {annotation.text}" if annotation.text else f"{place}."
