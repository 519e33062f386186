"""The demo's steps. They use the same services, commands and API as people and real cars do."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from uuid import UUID

import cv2
from django.core.management import call_command

from fleet.accounts.models import Role, User
from fleet.demo.cars import DemoCar
from fleet.demo.courses import COURSES
from fleet.runs.models import Run
from fleet.runs.services import review_runs
from fleet.stack.running import Stack
from fleet.training import datasets
from fleet.training import services as training
from fleet.training.models import Dataset, TrainedModel
from fleet.vehicles.models import Vehicle
from vehiclelogger.driving.bundle import Bundle
from vehiclelogger.errors import FleetloopError

_CARS = ("demo-1", "demo-2")
_SHADOW_MINUTES = 0.25
_UPDATE_PATIENCE_S = 120


class Tour:
    def __init__(self, stack: Stack, say: Callable[[str], None], recipe: str) -> None:
        self._stack, self._say, self._course = stack, say, COURSES[recipe]
        self._cars = [DemoCar.register(name) for name in _CARS]
        self._run_ids: list[UUID] = []

    def drive_and_train(self) -> TrainedModel:
        course = self._course
        self._say(f"Two simulated cars enrol, drive for {course.rounds * course.minutes:g} minutes each, and upload")
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda car: car.switch_on(self._stack), self._cars))
        runs = [run for _ in range(course.rounds) for run in self._drive(course.minutes)]

        self._say("The runs are accepted, which starts a training: DVC prepares, trains, exports and evaluates")
        dataset = self._small_dataset(runs[0])
        review_runs(runs=runs, accept=True, by=None)
        call_command("train", dataset.name)
        return dataset.trained_models.latest("pk")

    def approve(self, model: TrainedModel) -> None:
        approver = User.objects.filter(is_active=True, role__gte=Role.APPROVER).order_by("pk").first()
        if approver is None:
            raise FleetloopError("Nobody may approve models. Add a person with `fleetloop createsuperuser`.")
        training.approve_model(model=model, by=approver, reason="Approved by the unattended demo.")

    def wait_for_decision(self, model: TrainedModel) -> bool:
        while model.decision == TrainedModel.Decision.UNDECIDED:
            time.sleep(0.3)
            model.refresh_from_db()
        return bool(model.decision == TrainedModel.Decision.APPROVED)

    def send_back(self, model: TrainedModel) -> dict[str, object]:
        self._say(f"{model} is approved. The cars fetch it, verify its signature and switch while parked")
        updated = Vehicle.objects.filter(name__in=_CARS, model_version=model.pk)
        deadline_s = time.monotonic() + _UPDATE_PATIENCE_S
        while updated.count() < len(_CARS):
            if time.monotonic() > deadline_s:
                raise FleetloopError(f"Not every car has taken {model}. `fleetloop rollout` says why.")
            time.sleep(0.3)

        self._say("They drive again, with the model in shadow mode")
        self._drive(_SHADOW_MINUTES)

        self._say(f"The model that the cars hold {self._course.trial_words}")
        installed = self._cars[0].model
        assert installed is not None
        # On pictures this small, OpenCV's own threads double the work and save no time.
        cv2.setNumThreads(1)
        trial = self._course.trial(Bundle.open(installed.path))
        self._say(trial.verdict)
        return dict(
            runs_uploaded=Run.objects.filter(pk__in=self._run_ids, state=Run.State.READY).count(),
            dataset_version=model.commit,
            mlflow_run=model.mlflow_run,
            gate_passed=model.gate_passed,
            vehicles_updated=updated.count(),
            **trial.figures,
        )

    def _drive(self, minutes: float) -> list[Run]:
        """Each run is in a new place."""
        options, seeds = self._course.options, count(len(self._run_ids) + 1)
        with ThreadPoolExecutor() as pool:
            run_ids = list(
                pool.map(lambda car, seed: car.drive(*options, seed=seed, minutes=minutes), self._cars, seeds)
            )
        self._run_ids += run_ids
        return list(Run.objects.filter(pk__in=run_ids))

    def _small_dataset(self, run: Run) -> Dataset:
        dataset = datasets.dataset_for(run=run)
        datasets.configure_dataset(
            dataset=dataset, overrides=self._course.overrides, trigger_minutes=self._course.minutes
        )
        return dataset
