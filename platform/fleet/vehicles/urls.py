from django.urls import path

from fleet.vehicles import views

app_name = "vehicles"
urlpatterns = [
    path("vehicles/", views.vehicle_list, name="list"),
    path("vehicles/add/", views.add, name="add"),
    path("vehicles/move/", views.move, name="move"),
    path("vehicles/<uuid:vehicle_id>/", views.vehicle_page, name="vehicle"),
    path("vehicles/<uuid:vehicle_id>/rename/", views.rename, name="rename"),
    path("vehicles/<uuid:vehicle_id>/code/", views.new_code, name="code"),
    path("vehicles/<uuid:vehicle_id>/rotate/", views.rotate, name="rotate"),
    path("vehicles/<uuid:vehicle_id>/revoke/", views.revoke, name="revoke"),
    path("vehicles/groups/add/", views.add_group, name="add_group"),
    path("vehicles/groups/<int:group_id>/", views.group_page, name="group"),
    path("vehicles/groups/<int:group_id>/rename/", views.rename_group, name="rename_group"),
    path("vehicles/groups/<int:group_id>/delete/", views.delete_group, name="delete_group"),
]
