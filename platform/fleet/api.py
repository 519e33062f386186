"""The two APIs: the cars', which `vehiclelogger.sync.protocol` describes, and people's, which describes itself."""

from typing import cast

from django.conf import settings
from django.core.exceptions import PermissionDenied, RequestDataTooBig
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, ValidationError
from ninja.operation import Operation

from fleet.accounts.access import Needs
from fleet.accounts.models import Role
from fleet.vehicles.auth import CarAuth
from vehiclelogger import __version__
from vehiclelogger.errors import FleetloopError

API_PREFIX = "api/v1/"
ROLE_EXTENSION = "x-least-role"
_APPS = (
    "accounts",
    "overview",
    "vehicles",
    "runs",
    "imports",
    "quality",
    "search",
    "review",
    "analysis",
    "depth",
    "similar",
    "captures",
    "training",
    "rollouts",
    "lineage",
)


class _PeoplesApi(NinjaAPI):
    def get_openapi_operation_id(self, operation: Operation) -> str:
        # The one hook that sees each operation as its description is made.
        (rule,) = operation.auth_callbacks
        operation.openapi_extra = (operation.openapi_extra or {}) | {
            ROLE_EXTENSION: cast(Needs, rule).role.name.lower()
        }
        return f"{operation.view_func.__module__.split('.')[1]}_{operation.view_func.__name__}"


car_api = NinjaAPI(urls_namespace="car", auth=CarAuth(), openapi_url=None, docs_url=None)
for _app in ("vehicles", "runs", "rollouts"):
    car_api.add_router("", f"fleet.{_app}.car_api.router")

# An operation that states no rule is for admins alone.
api = _PeoplesApi(title="Fleetloop", version=__version__, urls_namespace="api", auth=Needs(Role.ADMIN), docs_url=None)
for _app in _APPS:
    api.add_router("", f"fleet.{_app}.api.router")


def _refusal(line: str, status: int) -> HttpResponse:
    return JsonResponse({"detail": line}, status=status)


@car_api.exception_handler(AuthenticationError)
def _unknown_car(request: HttpRequest, error: AuthenticationError) -> HttpResponse:
    return _refusal("The platform does not know this car's token. Enrol the car again.", 401)


@api.exception_handler(AuthenticationError)
def _unknown_person(request: HttpRequest, error: AuthenticationError) -> HttpResponse:
    return _refusal("Send `Authorization: Bearer TOKEN`, with a token from your account page.", 401)


@api.exception_handler(Http404)
def _not_found(request: HttpRequest, error: Http404) -> HttpResponse:
    return _refusal("There is no such thing, or you may not see it.", 404)


@api.exception_handler(FleetloopError)
@car_api.exception_handler(FleetloopError)
def _refused(request: HttpRequest, error: FleetloopError) -> HttpResponse:
    return _refusal(str(error), 403 if isinstance(error, PermissionDenied) else 400)


@api.exception_handler(ValidationError)
@car_api.exception_handler(ValidationError)
def _malformed(request: HttpRequest, error: ValidationError) -> HttpResponse:
    problem = error.errors[0]
    # A place in the body starts with "body" and the name of the view's argument, which mean nothing to the caller.
    place = problem["loc"][2:] if problem["loc"][0] == "body" else problem["loc"][1:]
    field = " ".join(".".join(map(str, place)).split()) or "body"
    return _refusal(f"The request is malformed ({field}: {problem['msg'].removeprefix('Value error, ')}).", 422)


@api.exception_handler(RequestDataTooBig)
@car_api.exception_handler(RequestDataTooBig)
def _too_large(request: HttpRequest, error: RequestDataTooBig) -> HttpResponse:
    return _refusal(f"The request is larger than the limit of {settings.DATA_UPLOAD_MAX_MEMORY_SIZE} bytes.", 413)
