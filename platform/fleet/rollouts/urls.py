from django.urls import path

from fleet.rollouts import views

app_name = "rollouts"
urlpatterns = [
    path("rollouts/", views.rollout_list, name="list"),
    path("rollouts/history/", views.history, name="history"),
    path("rollouts/plan/", views.plan_page, name="plan"),
    path("rollouts/plan/stages/", views.save_plan, name="save_plan"),
    path("rollouts/plan/policy/", views.save_policy, name="save_policy"),
    path("rollouts/channels/add/", views.add_channel, name="add_channel"),
    path("rollouts/channels/<int:channel_id>/try/", views.try_channel, name="try_channel"),
    path("rollouts/channels/<int:channel_id>/remove/", views.remove_channel, name="remove_channel"),
    path("rollouts/<int:rollout_id>/", views.rollout_page, name="rollout"),
    path("rollouts/<int:rollout_id>/advance/", views.advance, name="advance"),
    path("rollouts/<int:rollout_id>/pause/", views.pause, name="pause"),
    path("rollouts/<int:rollout_id>/resume/", views.resume, name="resume"),
    path("rollouts/<int:rollout_id>/back/", views.roll_back, name="back"),
    path("rollouts/models/<int:model_id>/start/", views.start, name="start"),
    path("rollouts/vehicles/<uuid:vehicle_id>/pin/", views.pin, name="pin"),
    path("rollouts/vehicles/<uuid:vehicle_id>/preload/", views.preload, name="preload"),
    path("rollouts/groups/<int:group_id>/profile/", views.save_profile, name="profile"),
]
