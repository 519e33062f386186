from django.urls import path

from fleet.training.views import datasets, jobs, models

app_name = "training"
urlpatterns = [
    path("datasets/", datasets.dataset_list, name="datasets"),
    path("datasets/new/", datasets.edit, name="new_dataset"),
    path("datasets/<int:dataset_id>/", datasets.dataset_detail, name="dataset"),
    path("datasets/<int:dataset_id>/contents/", datasets.dataset_runs, name="dataset_runs"),
    path("datasets/<int:dataset_id>/versions/", datasets.dataset_versions, name="dataset_versions"),
    path("datasets/<int:dataset_id>/edit/", datasets.edit, name="edit_dataset"),
    path("datasets/<int:dataset_id>/delete/", datasets.delete, name="delete_dataset"),
    path("datasets/<int:dataset_id>/train/", jobs.train, name="train"),
    path("datasets/versions/<int:version_id>/", datasets.version_detail, name="version"),
    path("datasets/versions/<int:version_id>/changes/", datasets.version_changes, name="changes"),
    path("datasets/versions/<int:version_id>/history/", datasets.history, name="history"),
    path("training/", jobs.job_list, name="jobs"),
    path("training/jobs/<int:job_id>/", jobs.job_detail, name="job"),
    path("training/jobs/<int:job_id>/cancel/", jobs.cancel, name="cancel"),
    path("training/jobs/<int:job_id>/retry/", jobs.retry, name="retry"),
    path("models/", models.model_list, name="models"),
    path("models/<int:model_id>/", models.model_detail, name="model"),
    path("models/<int:model_id>/approve/", models.decide, {"approve": True}, name="approve"),
    path("models/<int:model_id>/reject/", models.decide, {"approve": False}, name="reject"),
    path("models/<int:model_id>/bundle/", models.bundle, name="bundle"),
]
