from django.urls import path

from fleet.review import views

app_name = "review"
urlpatterns = [
    path("runs/<uuid:run_id>/", views.run_page, name="run"),
    path("runs/<uuid:run_id>/review/", views.decide, name="decide"),
    path("runs/<uuid:run_id>/next/", views.skip, name="next"),
    path("runs/<uuid:run_id>/ask-for-video/", views.ask_for_video, name="ask_for_video"),
]
