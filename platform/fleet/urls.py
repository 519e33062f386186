from django.urls import include, path

from fleet.api import API_PREFIX, api, car_api
from fleet.reference import reference
from vehiclelogger.sync import protocol

_APPS = (
    "overview",
    "accounts",
    "vehicles",
    "runs",
    "quality",
    "search",
    "review",
    "analysis",
    "similar",
    "captures",
    "training",
    "rollouts",
    "lineage",
)

urlpatterns = [
    path(protocol.API_PREFIX, car_api.urls),
    path(API_PREFIX, api.urls),
    path("reference/", reference, name="reference"),
    *(path("", include(f"fleet.{app}.urls")) for app in _APPS),
]
