"""A bundle's error and correction on one whole run, measured as the gate measures them."""

from collections.abc import Sequence
from dataclasses import dataclass

from pipelines.datasets.files import FromFolders, with_files
from pipelines.datasets.spec import lack, title
from pipelines.datasets.version import DatasetRun, Stretch
from pipelines.gate.clips import Clip
from pipelines.gate.correction import SHIFTS_PX, Probing, shift_probe
from pipelines.gate.drivers import STEERING, Model
from pipelines.gate.intervals import Estimate, rms
from pipelines.gate.watching import Followed, Follower, watch
from pipelines.params import Params
from vehiclelogger.driving.bundle import Bundle
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.reader import Run


@dataclass(frozen=True)
class Measurement:
    frames: int
    rmse: Estimate
    straight_rmse: Estimate
    correction: dict[float, Estimate]
    """By the shift, in pixels of a frame that is 320 wide: the share of the stated gain that the model gives."""


def measure(bundle: Bundle, run: Run, shifts_px: Sequence[float] = SHIFTS_PX) -> Measurement:
    header, model = with_files(run.header, run.files()), Model(bundle)
    if missing := lack(header.manifest, [STEERING]):
        raise FleetloopError(f"{title(run.manifest)} has no {missing}. Measure on a run with video and steering.")
    if model.unit != run.manifest.vehicle.steering_unit:
        raise FleetloopError(f"The model does not steer in the unit of {title(run.manifest)}. Measure on another run.")
    whole = Stretch(start_ns=0, end_ns=header.duration_ns + 1, split="test")
    listed = DatasetRun(header=header, stretches=(whole,))
    clip = Clip(listed, whole.start_ns, whole.end_ns, FromFolders([run]), Params.load().prepare)
    probes = {shift_px: shift_probe(shift_px) for shift_px in shifts_px}
    plain, probing = Follower(clip, model.driver("plain", clip)), Probing(model)
    watch(clip, [plain, *probing.followers(clip, list(probes.values()))], [model])
    if model.fault:
        raise FleetloopError(model.fault)
    followed, shares = Followed.of([plain]), probing.shares()
    if not len(followed.driven):
        raise FleetloopError(f"{title(run.manifest)} has no labelled frame. Measure on another run.")
    rmse, straight = (rms(errors, followed.stretch) for errors in (followed.errors, followed.driven))
    return Measurement(len(followed.driven), rmse, straight, {px: shares[probe.name] for px, probe in probes.items()})
