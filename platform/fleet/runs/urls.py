from django.urls import path

from fleet.runs import views

app_name = "runs"
urlpatterns = [
    path("runs/", views.run_list, name="list"),
    path("runs/decide/", views.decide, name="decide"),
    path("runs/<uuid:run_id>/thumbnail/", views.thumbnail, name="thumbnail"),
]
