from django.urls import path

from fleet.similar import views

app_name = "similar"
urlpatterns = [
    path("runs/<uuid:run_id>/similar/", views.moments, name="moments"),
    path("runs/<uuid:run_id>/similar/analyse/", views.analyse, name="analyse"),
]
