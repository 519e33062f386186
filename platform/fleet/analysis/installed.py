"""The analysers that this platform has: built in, installed, or a file in the folder `analysers` of its home."""

from functools import lru_cache
from pathlib import Path

from fleet.analysis.models import AnalyserChoice
from fleet.runs.models import Run
from fleet.training.models import TrainedModel
from pipelines.analysers import CATALOGUE, MODEL, Analyser, Configured, Settings, load_analyser
from pipelines.datasets.files import FromStore, cache_folder
from vehiclelogger.errors import FleetloopError
from vehiclelogger.home import fleetloop_home


def analyser_names() -> list[str]:
    return sorted({*CATALOGUE.names(), *_files()})


def analyser_named(name: str) -> Analyser:
    # Only a listed name is loaded, so that no request can name a file to run.
    if name not in (names := analyser_names()):
        raise FleetloopError(f"There is no analyser {name[:40]!r}. Choose from {', '.join(names)}.")
    path = _files().get(name)
    analyser = _loaded(str(path), path.stat().st_mtime_ns) if path else _loaded(name, 0)
    if analyser.name != name:
        raise FleetloopError(f"The analyser {name} calls itself {analyser.name}. Give both the same name.")
    return analyser


def configured(name: str) -> Configured:
    """With the settings that an admin has chosen, less any that it no longer has."""
    analyser, choice = analyser_named(name), AnalyserChoice.objects.filter(name=name).first()
    chosen = choice.settings if choice else {}
    return analyser.with_settings({key: value for key, value in chosen.items() if key in analyser.settings})


def configured_for(run: Run, name: str) -> Configured:
    """The same, with the trained model that it needs for this run, if it needs one."""
    chosen = configured(name)
    if not (recipe := chosen.analyser.recipe) or chosen.settings[MODEL]:
        return chosen
    suited = TrainedModel.objects.filter(dataset__rig=run.rig, trained_on__params__recipe=recipe)
    approved = suited.filter(decision=TrainedModel.Decision.APPROVED)
    if not (number := approved.order_by("-pk").values_list("pk", flat=True).first()):
        raise FleetloopError(
            f"This run's rig has no approved model of the recipe {recipe}. "
            "Under Datasets, make one with that recipe, train it, and approve the model."
        )
    return chosen.analyser.with_settings({**chosen.settings, MODEL: number})


def with_bundle(analyser: Analyser, settings: Settings) -> Settings:
    """With a path on this host in place of a trained model's number."""
    number = str(settings.get(MODEL, ""))
    if not (analyser.recipe and number.isdecimal()):
        return settings
    if len(number) > 9 or not (model := TrainedModel.objects.filter(pk=number).first()):
        raise FleetloopError(f"There is no model {number}. An admin can choose another on the page Analysers.")
    return {**settings, MODEL: str(FromStore(cache_folder()).bundle(model.stored))}


def _files() -> dict[str, Path]:
    return {path.stem: path for path in (fleetloop_home() / "analysers").glob("[a-z]*.py")}


@lru_cache(maxsize=64)
def _loaded(reference: str, modified_ns: int) -> Analyser:
    return load_analyser(reference)
