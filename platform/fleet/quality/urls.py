from django.urls import path

from fleet.quality import views

app_name = "quality"
urlpatterns = [path("runs/acceptance-rule/", views.switch_rule, name="rule")]
