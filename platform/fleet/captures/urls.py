from django.urls import path

from fleet.captures import views

app_name = "captures"
urlpatterns = [
    path("clips/", views.queue, name="queue"),
    path("clips/review/", views.review, name="review"),
    path("clips/rules/", views.rules, name="rules"),
    path("clips/rules/new/", views.new_rule, name="new_rule"),
    path("clips/rules/<int:rule_id>/", views.edit_rule, name="edit_rule"),
    path("clips/rules/<int:rule_id>/delete/", views.delete_rule, name="delete_rule"),
]
