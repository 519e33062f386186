"""The API that cars call. `vehiclelogger.sync.protocol` describes it."""

from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, HttpResponse, JsonResponse
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, ValidationError

from fleet.rollouts.car_api import router as rollouts
from fleet.runs.car_api import router as runs
from fleet.vehicles.auth import CarAuth
from fleet.vehicles.car_api import router as vehicles
from vehiclelogger.errors import FleetloopError

api = NinjaAPI(urls_namespace="car", auth=CarAuth(), openapi_url=None, docs_url=None)
for _router in (vehicles, runs, rollouts):
    api.add_router("", _router)


def _refusal(line: str, status: int) -> HttpResponse:
    return JsonResponse({"detail": line}, status=status)


@api.exception_handler(FleetloopError)
def _refused(request: HttpRequest, error: FleetloopError) -> HttpResponse:
    return _refusal(str(error), 400)


@api.exception_handler(AuthenticationError)
def _unknown_car(request: HttpRequest, error: AuthenticationError) -> HttpResponse:
    return _refusal("The platform does not know this car's token. Enrol the car again.", 401)


@api.exception_handler(ValidationError)
def _malformed(request: HttpRequest, error: ValidationError) -> HttpResponse:
    problem = error.errors[0]
    # A place in the body starts with "body" and the name of the view's argument, which mean nothing to the car.
    place = problem["loc"][2:] if problem["loc"][0] == "body" else problem["loc"][1:]
    field = " ".join(".".join(map(str, place)).split()) or "body"
    return _refusal(f"The request is malformed ({field}: {problem['msg'].removeprefix('Value error, ')}).", 422)


@api.exception_handler(RequestDataTooBig)
def _too_large(request: HttpRequest, error: RequestDataTooBig) -> HttpResponse:
    return _refusal(f"The request is larger than the limit of {settings.DATA_UPLOAD_MAX_MEMORY_SIZE} bytes.", 413)
