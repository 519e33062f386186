from django.urls import path

from fleet.lineage import views

app_name = "lineage"
urlpatterns = [
    path("runs/<uuid:run_id>/lineage/", views.run_models, name="run"),
    path("runs/<uuid:run_id>/lineage/cars/", views.run_cars, name="run_cars"),
    path("runs/<uuid:run_id>/erase/", views.erase, name="erase"),
    path("vehicles/<uuid:vehicle_id>/lineage/", views.vehicle_models, name="vehicle"),
]
