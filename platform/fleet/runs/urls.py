from django.urls import path
from django.views.generic import RedirectView

from fleet.accounts.access import needs
from fleet.accounts.models import Role
from fleet.runs import views

app_name = "runs"
urlpatterns = [
    path("", needs(Role.DRIVER)(RedirectView.as_view(pattern_name="runs:list")), name="home"),
    path("runs/", views.run_list, name="list"),
    path("runs/<uuid:run_id>/thumbnail/", views.thumbnail, name="thumbnail"),
]
