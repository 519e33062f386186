from django.urls import include, path

from fleet.api import api
from vehiclelogger.sync.protocol import API_PREFIX

urlpatterns = [
    path(API_PREFIX, api.urls),
    path("", include("fleet.accounts.urls")),
    path("", include("fleet.vehicles.urls")),
    path("", include("fleet.runs.urls")),
    path("", include("fleet.training.urls")),
    path("", include("fleet.rollouts.urls")),
]
