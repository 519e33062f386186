from django.urls import path

from fleet.vehicles import views

app_name = "vehicles"
urlpatterns = [
    path("vehicles/", views.vehicle_list, name="list"),
    path("vehicles/add/", views.add, name="add"),
    path("vehicles/<uuid:vehicle_id>/code/", views.new_code, name="code"),
]
