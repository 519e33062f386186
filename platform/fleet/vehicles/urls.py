from django.urls import path
from django.views.generic import TemplateView

app_name = "vehicles"
urlpatterns = [path("vehicles/", TemplateView.as_view(template_name="base.html"), name="list")]
