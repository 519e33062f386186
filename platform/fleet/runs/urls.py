from django.urls import path
from django.views.generic import RedirectView

from fleet.accounts.access import needs
from fleet.accounts.models import Role
from fleet.runs import views

app_name = "runs"
urlpatterns = [
    path("", needs(Role.DRIVER)(RedirectView.as_view(pattern_name="runs:list")), name="home"),
    path("runs/", views.run_list, name="list"),
    path("runs/<uuid:run_id>/", views.detail, name="detail"),
    path("runs/<uuid:run_id>/timeline/", views.timeline, name="timeline"),
    path("runs/<uuid:run_id>/thumbnail/", views.thumbnail, name="thumbnail"),
    path("runs/<uuid:run_id>/video/<int:file_id>/", views.video, name="video"),
    path("runs/<uuid:run_id>/review/", views.review, name="review"),
]
