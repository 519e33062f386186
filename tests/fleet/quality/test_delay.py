import re
from dataclasses import replace

import numpy as np
import pytest

from fleet.quality.models import Examination
from fleet.quality.selectors import findings_of
from fleet.runs.declaring import declare_run
from fleet.runs.importing import import_folder
from fleet.runs.models import Run
from vehiclelogger.runs.manifest import SIGNALS_TRACK, Vehicle
from vehiclelogger.runs.timing import ClockMap
from vehiclelogger.runs.writer import RunWriter
from vehiclelogger.sim.record import record_drive
from vehiclelogger.units import NS_PER_MS


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    return record_drive(tmp_path_factory.mktemp("drive"), seed=1, seconds=58)


def altered(run, folder, *, delay_ms=0, steering=lambda values: values):
    """The same drive, with its pictures stamped later."""
    header, origin_ns = run.header, run.timing.origin_ns
    manifest = header.manifest.model_copy(update={"vehicle": Vehicle()})
    with RunWriter(folder, header.model_copy(update={"manifest": manifest})) as writer:
        for picture in run.encoded_pictures():
            at_ns = origin_ns + 500 * NS_PER_MS + picture.time_ns + delay_ms * NS_PER_MS
            writer.write(replace(picture, time_ns=at_ns, stamp_ns=at_ns))
        for batch in run.read_file(run.files(SIGNALS_TRACK)[0], {"steering", "speed"}):
            at_ns = origin_ns + 500 * NS_PER_MS + batch.time_ns
            values = steering(batch.values) if batch.stream == "steering" else batch.values
            writer.write(replace(batch, time_ns=at_ns, stamp_ns=at_ns, values=values))
    return folder


def told_ms(run):
    (finding,) = findings_of(run)
    assert (finding.kind, finding.start_s) == ("delay", None)
    size, side = re.search(r"about (\d+) ms (after|before)", finding.text).groups()
    return int(size) * (1 if side == "after" else -1)


@pytest.mark.parametrize(
    ("delay_ms", "first", "quality"),
    [
        (300, "signals", "warning"),
        (-200, "camera-front", "warning"),
        (1100, "signals", "bad"),
        (160, "signals", "clean"),
    ],
)
def test_an_injected_delay_is_measured_whichever_file_comes_first(
    db, services, simulated, tmp_path, delay_ms, first, quality
):
    folder = altered(simulated, tmp_path / "run", delay_ms=delay_ms)
    second = next(path for path in folder.glob("segments/00000/*") if path.stem != first)
    second.rename(tmp_path / "aside")
    assert findings_of(import_folder(folder=folder)) == []

    (tmp_path / "aside").rename(second)
    run = import_folder(folder=folder)

    # The simulated car itself turns about 25 ms after its wheel.
    assert told_ms(run) == pytest.approx(delay_ms + 25, abs=30)
    assert run.quality == quality


def test_a_latency_or_a_calibration_that_comes_later_settles_the_delay(db, services, simulated, tmp_path):
    header = import_folder(folder=altered(simulated, tmp_path / "run", delay_ms=300)).header
    latency = {next(simulated.encoded_pictures()).clock: ClockMap(latency_ns=300 * NS_PER_MS)}
    front = header.calibration.cameras["front"].model_copy(update={"delay_s": 0.3})
    revisions = {
        "timing": header.timing.model_copy(update={"clocks": latency}),
        "calibration": header.calibration.model_copy(update={"cameras": {"front": front}}),
    }

    for name, revision in revisions.items():
        declare_run(header=header, vehicle=None)
        assert Run.objects.get().quality == "warning"
        declare_run(header=header.model_copy(update={name: revision}), vehicle=None)
        assert Run.objects.get().quality == "clean"


@pytest.mark.parametrize(
    "steering",
    [
        np.flip,
        lambda values: np.roll(values, 700),
        lambda values: np.random.default_rng(0).normal(0, 0.01, len(values)),
    ],
    ids=["of another road", "7 s apart", "noise"],
)
def test_steering_that_does_not_explain_the_video_gives_no_delay(db, services, simulated, tmp_path, steering):
    run = import_folder(folder=altered(simulated, tmp_path / "run", delay_ms=400, steering=steering))

    assert findings_of(run) == []
    assert not any(Examination.objects.values_list("lag", flat=True))
