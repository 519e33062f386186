from django.urls import path

from fleet.training import views

app_name = "training"
urlpatterns = [
    path("training/", views.job_list, name="jobs"),
    path("training/datasets/<int:pk>/train/", views.train, name="train"),
    path("training/jobs/<int:pk>/", views.job_detail, name="job"),
    path("training/jobs/<int:pk>/cancel/", views.cancel, name="cancel"),
    path("models/", views.model_list, name="models"),
    path("models/<int:pk>/", views.model_detail, name="model"),
    path("models/<int:pk>/approve/", views.decide, {"approve": True}, name="approve"),
    path("models/<int:pk>/reject/", views.decide, {"approve": False}, name="reject"),
    path("models/<int:pk>/bundle/", views.bundle, name="bundle"),
    path("models/<int:pk>/history/", views.history, name="history"),
]
