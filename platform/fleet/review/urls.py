from django.urls import path

from fleet.review import views

app_name = "review"
urlpatterns = [
    path("runs/<uuid:run_id>/", views.run_page, name="run"),
    path("runs/<uuid:run_id>/timeline/", views.timeline, name="timeline"),
    path("runs/<uuid:run_id>/video/<int:file_id>/", views.video, name="video"),
    path("runs/<uuid:run_id>/review/", views.decide, name="decide"),
]
