"""Keeping an erased run from coming back. Its car is told that every file is confirmed, so it stops sending."""

from uuid import UUID

from django.db.models import Q

from fleet.lineage.models import Erasure
from fleet.runs.models import Run
from fleet.vehicles.models import Vehicle
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.manifest import Manifest


class ErasedRunError(FleetloopError):
    pass


def refuse_erased(*, run: Run, **kwargs: object) -> None:
    """Raising undoes the declaration."""
    if erasure := Erasure.objects.filter(pk__in=filter(None, (run.pk, run.cut_from))).first():
        which = "It" if erasure.pk == run.pk else "The run that it was cut from"
        raise ErasedRunError(
            f"Run {run.pk} cannot be taken. {which} was erased on {erasure.erased_at:%Y-%m-%d}. Delete this copy."
        )


def note_declared(*, manifest: Manifest, vehicle: Vehicle) -> None:
    """After `ErasedRunError`: the run may have grown since it was erased, or be a clip that came too late."""
    if manifest.capture and (source := Erasure.objects.filter(pk=manifest.capture.source).first()):
        facts = {"cut_from": source.pk, "by": source.by, "reason": source.reason, "cleared_at": source.erased_at}
        Erasure.objects.get_or_create(id=manifest.id, defaults={"vehicle": vehicle, **facts})
    Erasure.objects.filter(_of(vehicle), pk=manifest.id).update(paths=[file.path for file in manifest.files])


def unwanted_paths(run_id: UUID, vehicle: Vehicle) -> list[str] | None:
    """None unless the run is this car's, and erased."""
    paths: list[str] | None = Erasure.objects.filter(_of(vehicle), pk=run_id).values_list("paths", flat=True).first()
    return paths


def _of(vehicle: Vehicle) -> Q:
    # A run that came on a disk has no vehicle until its car declares it.
    return Q(vehicle=vehicle) | Q(vehicle=None)
