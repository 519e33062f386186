from django.urls import path

from fleet.analysis import views

app_name = "analysis"
urlpatterns = [
    path("analysers/", views.analysers, name="analysers"),
    path("analysers/<slug:analyser>/", views.set_analyser, name="set_analyser"),
    path("runs/<uuid:run_id>/labels/", views.labels_page, name="labels"),
    path("runs/<uuid:run_id>/labels/change/", views.change_labels, name="change_labels"),
]
