from django.urls import path

from fleet.rollouts import views

app_name = "rollouts"
urlpatterns = [path("rollouts/", views.rollout_list, name="list")]
