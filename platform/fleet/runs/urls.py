from django.urls import path
from django.views.generic import TemplateView

app_name = "runs"
urlpatterns = [
    path("runs/", TemplateView.as_view(template_name="base.html"), name="list"),
    path("runs/<uuid:run_id>/", TemplateView.as_view(template_name="base.html"), name="detail"),
]
