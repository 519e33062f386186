"""Takes the model, and the one in service, through every check."""

from collections import defaultdict
from collections.abc import Sequence

from pipelines.datasets.files import Fetch
from pipelines.datasets.version import DatasetVersion
from pipelines.gate import colours, correction, cost, open_loop, regression, resimulation, simulator
from pipelines.gate.clips import Clip, choose_clips
from pipelines.gate.drivers import Driver, Model, holding
from pipelines.gate.findings import found, not_run
from pipelines.gate.resimulation import Resimulation
from pipelines.gate.watching import Followed, Follower, Watcher, watch
from pipelines.outputs import CLOSED_LOOP_CHECKS, RESIMULATION, Check, GateReport
from pipelines.params import EvaluateParams
from pipelines.progress import Report
from vehiclelogger.driving.bundle import Bundle
from vehiclelogger.sim import DrivingScore

_RUNTIME = "runtime"
_REQUIRED = (_RUNTIME, open_loop.NAME, correction.NAME, cost.NAME)
_ON_DRIVING = (open_loop.NAME, correction.NAME, colours.NAME, *CLOSED_LOOP_CHECKS, cost.NAME, regression.NAME)
_CLIP_S = 30.0
# Probes cost four times what the error does, and settle much sooner.
_PROBED_S = 120.0


class _Trial:
    """What one model did on the test clips."""

    def __init__(self, model: Model, rivals: dict[str, float]) -> None:
        self.model, self.probing = model, correction.Probing(model)
        self._rivals = rivals
        self._followers: list[Follower] = []
        self._drives: defaultdict[str | None, list[Resimulation]] = defaultdict(list)

    def watchers(self, clip: Clip, *, probed: bool) -> list[Watcher]:
        self._followers.append(Follower(clip, self.model.driver(open_loop.NAME)))
        probes = correction.probes_for(clip) if probed else []
        watchers: list[Watcher] = [self._followers[-1], *self.probing.followers(clip, probes)]
        if clip.rig:
            drivers: dict[str | None, Driver] = {name: holding(steering) for name, steering in self._rivals.items()}
            for name, driver in (drivers | {None: self.model.driver(RESIMULATION)}).items():
                self._drives[name].append(Resimulation(clip, clip.rig, driver))
                watchers.append(self._drives[name][-1])
        return watchers

    def followed(self) -> Followed:
        return Followed.of(self._followers)

    def drives(self, rival: str | None = None) -> list[DrivingScore]:
        return [drive.card.score() for drive in self._drives[rival]]


def judge(
    bundle: Bundle,
    dataset: DatasetVersion,
    params: EvaluateParams,
    fetch: Fetch,
    report: Report,
    in_service: Bundle | None = None,
) -> GateReport:
    model = Model(bundle)
    checks = [] if model.fault else _on_driving(model, in_service and Model(in_service), dataset, params, fetch, report)
    if model.fault or not checks:
        why = "The model does not run as it was trained." if model.fault else "The model does not steer."
        checks = [not_run(name, why) for name in _ON_DRIVING]
    runs = found(_RUNTIME, not model.fault, model.fault or "The car's runtime reproduces the outputs of training.", {})
    return GateReport(
        checks=tuple(check.model_copy(update={"required": check.name in _REQUIRED}) for check in (runs, *checks)),
        in_service_sha256=dataset.in_service.bundle_sha256 if in_service and dataset.in_service else None,
    )


def _on_driving(
    model: Model, rival: Model | None, dataset: DatasetVersion, params: EvaluateParams, fetch: Fetch, report: Report
) -> list[Check]:
    if model.unit is None:
        return []
    clips = choose_clips(dataset, "test", model.unit, fetch, clip_s=_CLIP_S, most_s=params.max_test_s)
    steps = len(clips) + 2
    own = _Trial(model, model.trivial)
    other = _Trial(rival, {}) if rival and not _unfit(rival, model) else None
    _watch(clips, [own, other] if other else [own], lambda done, *_: report(done, steps, {}))

    training = choose_clips(dataset, "train", model.unit, fetch, clip_s=colours.CLIP_S, most_s=colours.MOST_S)
    coloured = colours.check(model, training)
    report(steps - 1, steps, {})
    simulated = simulator.check(model, other and other.model, clips, params)
    report(steps, steps, {})

    if unfit := _unfit(rival, model):
        other, simulated = None, simulated.model_copy(update={"in_service": {}})
    ours, theirs = own.followed(), other and other.followed()
    trivial = {name: own.drives(name) for name in model.trivial}
    closed_loop = [resimulation.check(own.drives(), trivial, other and other.drives(), params), simulated]
    return [
        open_loop.check(model, ours, theirs, params),
        correction.check(own.probing, other and other.probing, params),
        coloured,
        *closed_loop,
        cost.check(model, other and other.model, params),
        regression.check(ours, theirs, closed_loop, params) if theirs else not_run(regression.NAME, unfit),
    ]


def _watch(clips: Sequence[Clip], trials: Sequence[_Trial], report: Report) -> None:
    seen_s = 0.0
    for done, clip in enumerate(clips):
        report(done, len(clips), {})
        watchers = [watcher for trial in trials for watcher in trial.watchers(clip, probed=seen_s < _PROBED_S)]
        watch(clip, watchers, [trial.model for trial in trials])
        seen_s += clip.seconds


def _unfit(rival: Model | None, model: Model) -> str:
    """Why there is nothing to compare with, if that is so."""
    if rival is None:
        return "No model is in service."
    if rival.unit != model.unit:
        return "The model in service does not steer in the same unit."
    return f"The model in service cannot run on this test driving. {rival.fault}" if rival.fault else ""
