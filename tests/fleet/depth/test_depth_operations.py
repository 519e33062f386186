import base64
import io

import cv2
import numpy as np
import pytest
from django.core.management import call_command
from mcap.reader import make_reader
from mlflow import MlflowClient

from fleet.analysis.selectors import progress_of
from fleet.analysis.services import analyse_run
from fleet.review.predictions import models_for
from fleet.rollouts import selectors as rollouts
from fleet.rollouts import services as rolling
from fleet.rollouts.models import Plan, Rollout
from fleet.runs.importing import import_folder
from fleet.runs.services import review_runs
from fleet.training import datasets, tasks
from fleet.training.models import TrainedModel
from fleet.training.services import approve_model, start_training
from fleet.training.signals import model_judged
from fleet.vehicles.services import add_vehicle
from tests.support.depth import SMALL, WALL_M
from tests.support.runs import make_run
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.manifest import Vehicle


def messages(content):
    return list(make_reader(io.BytesIO(content)).iter_messages())


def test_a_dataset_with_the_recipe_goes_through_dvc_and_mlflow(add_run, mlflow_uri, settings, tmp_path, monkeypatch):
    settings.MLFLOW_TRACKING_URI, settings.HOME = mlflow_uri, tmp_path / "home"
    monkeypatch.setattr(tasks.run_job, "delay", lambda _: None)
    review_runs(runs=[run := add_run(seconds=40, fps=4, vehicle=Vehicle(model=tmp_path.name))], accept=True, by=None)
    dataset = datasets.create_dataset(name=f"depth {run.short_id}", rig=run.rig, by=None)
    datasets.configure_dataset(dataset=dataset, overrides=[*SMALL, "train.epochs=1", "evaluate.min_frames=5"])
    job, _ = start_training(dataset=dataset, by=None)
    tasks.run_job(job.pk)

    job.refresh_from_db()
    assert (job.state, job.failure) == ("succeeded", ""), job.log
    assert (job.model.for_cars, job.model.trained_on.params["recipe"]) == (False, "depth")
    metrics = MlflowClient(mlflow_uri).get_run(job.mlflow_run).data.metrics
    assert {"train_loss", "validation_loss", "gate.reprojection.share_of_flat_road"} <= metrics.keys()


def test_an_approved_depth_model_reaches_no_car(model, road, approver):
    vehicle, _ = add_vehicle(name="Van")
    for send in (
        lambda: rolling.roll_out(model=model, by=approver),
        lambda: rolling.pin(vehicle=vehicle, model=model, by=approver),
        lambda: rolling.preload(vehicle=vehicle, models=[model], by=approver),
    ):
        with pytest.raises(FleetloopError, match="can never go to a car"):
            send()
    assert [*Rollout.objects.all(), *rollouts.approved_models(), *models_for(road)] == []


def test_no_policy_approves_a_depth_model(road, recording, add_depth_model):
    Plan.objects.update_or_create(pk=1, defaults={"approves_for_shadow": True})
    model_judged.send(TrainedModel, model=(model := add_depth_model(road, recording[1])))
    model.refresh_from_db()
    assert model.decision == "undecided"


def test_the_newest_approved_model_gives_depth_and_each_object_a_distance(
    road, recording, add_depth_model, approver, api, find_a_car
):
    _, approved, _ = models = [add_depth_model(road, recording[1]) for _ in range(3)]
    assert "no approved model of the recipe depth" in progress_of(road, "depth").problems[0]
    for model in models[:2]:
        approve_model(model=model, by=approver)
    analyse_run(run=road, name="depth", by=None)
    find_a_car(road)

    frames = api("get", road, "depth", start_s=1, end_s=2).json()["frames"]
    assert [frame["time_s"] for frame in frames] == pytest.approx(np.arange(1, 2, 0.1), abs=0.002)
    assert (frames[0]["model"], frames[0]["metric"], frames[0]["calibrated"]) == (str(approved.pk), True, True)
    levels = cv2.imdecode(np.frombuffer(base64.b64decode(frames[0]["levels"]), np.uint8), cv2.IMREAD_UNCHANGED)
    assert 200 ** (levels[0, 0] / 255) == pytest.approx(WALL_M, rel=0.015)
    (car,) = frames[0]["objects"]
    assert (car["label"], car["track"], car["distance"]) == ("car", 7, pytest.approx(WALL_M, rel=0.02))
    assert "at most 10 s" in api("get", road, "depth", start_s=0, end_s=11).json()["detail"]


def test_the_api_and_the_command_export_the_same_clouds_on_the_runs_clock(model, road, api, tmp_path):
    assert "Analyse its depth first" in api("get", road, "download/points").json()["detail"]
    analyse_run(run=road, name="depth", by=None)
    content = api("get", road, "download/points", start_s=2, end_s=3).getvalue()
    call_command("pointcloud", road.short_id, out=tmp_path / "points.mcap", start=2, end=3)
    assert (tmp_path / "points.mcap").read_bytes() == content
    times_s = [(message.log_time - road.header.timing.origin_ns) / 1e9 for *_, message in messages(content)]
    assert times_s == pytest.approx(np.arange(2, 3, 0.1), abs=0.002)
    with pytest.raises(FleetloopError, match="times in seconds"):
        call_command("pointcloud", road.short_id, out=tmp_path / "points.mcap", start=float("nan"))


def test_depth_that_was_learnt_without_a_speed_is_relative_everywhere(
    transactional_db, services, add_depth_model, approver, api, tmp_path
):
    recorded = make_run(tmp_path / "run", seconds=4)
    run = import_folder(folder=tmp_path / "run")
    videos = tuple(file for file in recorded.files() if file.camera)
    recorded.header = recorded.header.model_copy(
        update={"manifest": recorded.manifest.model_copy(update={"files": videos})}
    )
    approve_model(model=add_depth_model(run, recorded), by=approver)
    analyse_run(run=run, name="depth", by=None)
    assert not api("get", run, "depth", start_s=0, end_s=1).json()["frames"][0]["metric"]
    _, channel, _ = messages(api("get", run, "download/points").getvalue())[0]
    assert (channel.topic, channel.metadata["lens"]) == ("pseudo_lidar/relative", "assumed")
