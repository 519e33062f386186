from django.urls import path

from fleet.search import views

app_name = "search"
urlpatterns = [
    path("runs/search/", views.moments, name="moments"),
    path("runs/<uuid:run_id>/stills/<int:file_id>/", views.still, name="still"),
]
