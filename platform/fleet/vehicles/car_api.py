from django.http import HttpRequest
from ninja import Router

from fleet.rollouts import assigning, metadata
from fleet.runs.models import Run, RunFile
from fleet.vehicles import services, tokens
from fleet.vehicles.auth import CarRequest, require_tls, shown_token
from vehiclelogger.sync.protocol import Enrolment, EnrolRequest, Instructions, Report

router = Router()


@router.post("enrol", response=Enrolment, auth=None)
def enrol(request: HttpRequest, body: EnrolRequest) -> Enrolment:
    require_tls(request)
    # First, so that a failure here does not cost the car its code.
    root = metadata.pinned_root()
    vehicle, token = services.enrol(code=body.code, logger_version=body.logger_version)
    return Enrolment(vehicle_id=vehicle.id, vehicle_name=vehicle.name, token=token, root=root)


@router.post("report", response=Instructions)
def report(request: CarRequest, body: Report) -> Instructions:
    services.record_report(vehicle=request.auth, report=body)
    assigning.note_report(request.auth, body)
    lost = RunFile.objects.filter(run__vehicle=request.auth, state=RunFile.State.MISSING, confirmed_at__isnull=False)
    wanted = request.auth.runs.filter(state=Run.State.UPLOADING, video_wanted_at__isnull=False)
    return Instructions(
        metadata_version=metadata.current(request.auth, seen_version=body.metadata_version).version,
        resend=list(lost.order_by("run_id").values_list("run_id", flat=True).distinct()),
        video_wanted=list(wanted.values_list("id", flat=True)),
        new_token=tokens.offer_new_token(vehicle=request.auth, token=shown_token(request)),
    )
