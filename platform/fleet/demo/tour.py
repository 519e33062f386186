"""The demo's steps. They use the same services, commands and API as people and real cars do."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from uuid import UUID

from django.core.management import call_command

from fleet.accounts.models import Role, User
from fleet.demo.cars import DemoCar
from fleet.demo.trial import drive_unseen_roads
from fleet.runs.models import Run
from fleet.runs.services import review_runs
from fleet.stack.running import Stack
from fleet.training import datasets
from fleet.training import services as training
from fleet.training.models import Dataset, TrainedModel
from fleet.vehicles.models import Vehicle
from pipelines.params import DEMO_OVERRIDES
from vehiclelogger.errors import FleetloopError

_CARS = ("demo-1", "demo-2")
_TEACHING_ROADS, _TEACHING_MINUTES = (1, 2), 2.5
_SHADOW_ROADS, _SHADOW_MINUTES = (3, 4), 0.25
_UPDATE_PATIENCE_S = 120


@dataclass(frozen=True)
class Summary:
    runs_uploaded: int
    dataset_version: str
    mlflow_run: str
    gate_passed: bool
    vehicles_updated: int
    autonomy: float
    interventions: int
    straight_autonomy: float


class Tour:
    def __init__(self, stack: Stack, say: Callable[[str], None]) -> None:
        self._stack, self._say = stack, say
        self._cars = [DemoCar.register(name) for name in _CARS]
        self._run_ids: list[UUID] = []

    def drive_and_train(self) -> TrainedModel:
        self._say(f"Two simulated cars enrol, drive for {_TEACHING_MINUTES:g} minutes each, and upload")
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda car: car.switch_on(self._stack), self._cars))
        runs = self._drive(_TEACHING_ROADS, _TEACHING_MINUTES)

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

    def send_back(self, model: TrainedModel) -> Summary:
        self._say(f"{model} is approved. The cars fetch it, verify its signature and switch while parked")
        updated = Vehicle.objects.filter(name__in=_CARS, model_version=model.pk)
        deadline_s = time.monotonic() + _UPDATE_PATIENCE_S
        while updated.count() < len(_CARS):
            if time.monotonic() > deadline_s:
                raise FleetloopError(f"Not every car has taken {model}. `fleetloop rollout` says why.")
            time.sleep(0.3)

        self._say("They drive again, with the model in shadow mode")
        self._drive(_SHADOW_ROADS, _SHADOW_MINUTES)

        self._say("The model that the cars hold steers for ten minutes at 50 km/h, on roads that it never saw")
        installed = self._cars[0].model
        assert installed is not None
        trial = drive_unseen_roads(installed.path)
        self._say(
            f"Autonomy {trial.autonomy:.0%} (interventions: {trial.interventions}); "
            f"always going straight scores {trial.straight_autonomy:.0%}"
        )
        return Summary(
            runs_uploaded=Run.objects.filter(pk__in=self._run_ids, state=Run.State.READY).count(),
            dataset_version=model.commit,
            mlflow_run=model.mlflow_run,
            gate_passed=model.gate_passed,
            vehicles_updated=updated.count(),
            **vars(trial),
        )

    def _drive(self, roads: tuple[int, ...], minutes: float) -> list[Run]:
        with ThreadPoolExecutor() as pool:
            run_ids = list(pool.map(lambda car, road: car.drive(road=road, minutes=minutes), self._cars, roads))
        self._run_ids += run_ids
        return list(Run.objects.filter(pk__in=run_ids))

    def _small_dataset(self, run: Run) -> Dataset:
        dataset = datasets.dataset_for(run=run)
        datasets.configure_dataset(dataset=dataset, overrides=DEMO_OVERRIDES, trigger_minutes=_TEACHING_MINUTES)
        return dataset
