import pytest

from tests.support.bundles import make_bundle
from vehiclelogger.errors import FleetloopError
from vehiclelogger.profile import Profile
from vehiclelogger.runs.manifest import Manifest
from vehiclelogger.sync import fitness
from vehiclelogger.sync.fitness import Equipment, check_fitness

RUN = Manifest(cameras={"front": {"width": 192, "height": 128}})
CAMERA = {"device": "/dev/video0"}


@pytest.mark.parametrize(
    ("profile", "run", "bundle", "cause"),
    [
        ({}, None, {"size": (100, 100)}, None),
        ({}, RUN, {}, None),
        ({}, RUN, {"size": (100, 100)}, "for 100x100 frames, and the car's are 192x128"),
        ({"camera": {"front": CAMERA}}, RUN, {"size": (100, 100)}, "192x128"),
        ({"camera": {"front": CAMERA | {"width": 640, "height": 640}}}, RUN, {}, "640x640"),
        ({"camera": {"rear": CAMERA}}, RUN, {}, "a camera called front"),
        ({}, RUN, {"unit": "normalised"}, "unit is normalised"),
        ({}, RUN, {"expected": [{"steering": 9.0}]}, "should give 9"),
        ({"model": {"latency_budget_ms": 1e-4}}, RUN, {}, "the budget is 0.0001 ms"),
        ({"model": {"provider": "ImaginaryExecutionProvider"}}, RUN, {}, "has no Imaginary"),
    ],
)
def test_a_bundle_must_fit_the_car_reproduce_its_samples_and_be_quick(tmp_path, profile, run, bundle, cause):
    make_bundle(tmp_path / "model", **bundle)
    equipment = Equipment.of(Profile.model_validate(profile), run)
    if cause is None:
        fitness.try_bundle(tmp_path / "model", equipment)
    else:
        with pytest.raises(FleetloopError, match=cause):
            fitness.try_bundle(tmp_path / "model", equipment)


def test_a_model_that_takes_a_signal_needs_it_in_the_profile(tmp_path):
    manifest = make_bundle(tmp_path / "model").manifest.model_copy(update={"signals": ("speed",)})
    with pytest.raises(FleetloopError, match="needs speed"):
        fitness.check_equipment(manifest, Equipment.of(Profile(camera={"front": CAMERA}), None))


def test_a_trial_that_dies_is_a_refusal(tmp_path, monkeypatch):
    dying = tmp_path / "python"
    dying.write_text("#!/bin/sh\nkill -KILL $$\n")
    dying.chmod(0o755)
    monkeypatch.setattr(fitness.sys, "executable", str(dying))
    with pytest.raises(FleetloopError, match="crashed on its samples"):
        check_fitness(tmp_path / "model", Equipment())
