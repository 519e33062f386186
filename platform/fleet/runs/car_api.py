from uuid import UUID

from ninja import Router
from ninja.errors import HttpError

from fleet.lineage import returning
from fleet.runs import uploads
from fleet.runs.declaring import ForeignRunError, declare_run
from fleet.runs.models import RunFile
from fleet.vehicles.auth import CarRequest
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.sync.protocol import FileRef, Probe, RunState, UploadPlan

router = Router()


@router.put("runs/{uuid:run_id}", response=RunState)
def declare(request: CarRequest, run_id: UUID, header: RunHeader) -> RunState:
    if header.manifest.id != run_id:
        raise FleetloopError(f"The manifest is that of run {header.manifest.id}. Declare it under that id.")
    try:
        declare_run(header=header, vehicle=request.auth)
    except ForeignRunError as error:
        raise HttpError(403, str(error)) from error
    except returning.ErasedRunError:
        returning.note_declared(manifest=header.manifest, vehicle=request.auth)
        return _all_confirmed([file.path for file in header.manifest.files])
    return _state(run_id)


@router.post("runs/{uuid:run_id}/uploads", response=UploadPlan)
def plan(request: CarRequest, run_id: UUID, file: FileRef) -> UploadPlan:
    if returning.unwanted_paths(run_id, request.auth) is not None:
        return UploadPlan(parts=[])
    return UploadPlan(parts=uploads.plan_upload(file=_own_file(request, run_id, file)))


@router.post("runs/{uuid:run_id}/uploads/finish", response=RunState)
def finish(request: CarRequest, run_id: UUID, file: FileRef) -> RunState:
    if (paths := returning.unwanted_paths(run_id, request.auth)) is not None:
        return _all_confirmed(paths)
    uploads.finish_upload(file=_own_file(request, run_id, file))
    return _state(run_id)


@router.post("probe", response=UploadPlan)
def probe(request: CarRequest, body: Probe) -> UploadPlan:
    return UploadPlan(parts=[uploads.plan_probe(vehicle=request.auth, size=body.size)])


def _own_file(request: CarRequest, run_id: UUID, ref: FileRef) -> RunFile:
    if file := RunFile.objects.filter(run_id=run_id, run__vehicle=request.auth, path=ref.path).first():
        return file
    raise HttpError(404, f"This car has not declared {ref.path} in run {run_id}. Declare the run first.")


def _all_confirmed(paths: list[str]) -> RunState:
    """For a run that is erased: the car has nothing more to send, and may delete its copy."""
    return RunState(files=dict.fromkeys(paths, "confirmed"))


def _state(run_id: UUID) -> RunState:
    return RunState.model_validate({"files": dict(RunFile.objects.filter(run_id=run_id).values_list("path", "state"))})
