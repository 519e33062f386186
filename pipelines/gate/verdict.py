"""Takes the model, and the one in service, through every check."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from pipelines.datasets.files import Fetch
from pipelines.datasets.version import DatasetVersion
from pipelines.gate import colours, correction, cost, displacement, open_loop, regression, resimulation, simulator, town
from pipelines.gate.clips import Clip, choose_clips
from pipelines.gate.drivers import Model, holding
from pipelines.gate.findings import found, not_run
from pipelines.gate.resimulation import Resimulation
from pipelines.gate.watching import Followed, Follower, Watcher, watch
from pipelines.outputs import RESIMULATION, SIMULATOR, Check, GateReport
from pipelines.params import Params
from pipelines.progress import Report
from vehiclelogger.driving.bundle import Bundle

_RUNTIME = "runtime"
_BROKEN = "The model does not run as it was trained."
_REQUIRED = (_RUNTIME, open_loop.NAME, displacement.NAME, correction.NAME, cost.NAME)
_ON_DRIVING = (open_loop.NAME, correction.NAME, colours.NAME, RESIMULATION, SIMULATOR, cost.NAME, regression.NAME)
_CLIP_S = 30.0
# Probes cost four times what the error does, and settle much sooner.
_PROBED_S = 120.0


class _Trial:
    """What one model did on the test clips."""

    def __init__(self, model: Model) -> None:
        self.model, self.probing = model, correction.Probing(model)
        self.followers: list[Follower] = []
        self.drives: list[Resimulation] = []
        self.plannings: list[displacement.Planning] = []

    def watchers(self, clip: Clip, probes: Sequence[correction.Probe]) -> list[Watcher]:
        self.followers.append(Follower(clip, self.model.driver(open_loop.NAME, clip)))
        drives = [Resimulation(clip, clip.geometry, self.model.driver(RESIMULATION, clip))] if clip.geometry else []
        self.drives += drives
        self.plannings += (plannings := displacement.planning(clip, self.model))
        return [self.followers[-1], *self.probing.followers(clip, probes), *drives, *plannings]


def judge(
    bundle: Bundle,
    dataset: DatasetVersion,
    params: Params,
    fetch: Fetch,
    report: Report,
    in_service: Bundle | None = None,
) -> GateReport:
    model = Model(bundle)
    if bundle.manifest.depth:
        from pipelines.gate import depth  # It needs torch, which judging a driver does not.

        check = not_run(depth.NAME, _BROKEN) if model.fault else depth.check(bundle, dataset, params, fetch, report)
        return GateReport(checks=(_runtime(model), check), for_cars=False)
    rival = Model(in_service) if in_service else None
    checks = [] if model.fault else _on_driving(model, rival, dataset, params, fetch, report)
    if model.fault or not checks:
        why = _BROKEN if model.fault else "The model does not steer."
        checks = [not_run(name, why) for name in _ON_DRIVING]
    runs = _runtime(model)
    return GateReport(
        checks=tuple(check.model_copy(update={"required": check.name in _REQUIRED}) for check in (runs, *checks)),
        in_service_sha256=dataset.in_service.bundle_sha256 if in_service and dataset.in_service else None,
    )


def _runtime(model: Model) -> Check:
    return found(_RUNTIME, not model.fault, model.fault or "The car's runtime reproduces the outputs of training.", {})


def _on_driving(
    model: Model, rival: Model | None, dataset: DatasetVersion, params: Params, fetch: Fetch, report: Report
) -> list[Check]:
    if model.unit is None:
        return []
    limits, choose = params.evaluate, partial(choose_clips, dataset, model.unit, fetch, params.prepare)
    clips = choose("test", clip_s=_CLIP_S, most_s=limits.max_test_s)
    steps = len(clips) + 2
    own, other = _Trial(model), _Trial(rival) if rival and not _unfit(rival, model) else None
    trivial = _watch(clips, [own, other] if other else [own], model.trivial, lambda done: report(done, steps, {}))
    # The model in service may have stopped on the way.
    other = None if _unfit(rival, model) else other

    coloured = colours.check(model, choose("train", clip_s=colours.CLIP_S, most_s=colours.MOST_S))
    report(steps - 1, steps, {})
    closed_loop = [
        resimulation.check(own.drives, trivial, other.drives if other else None, limits),
        simulator.check(model, other.model if other else None, clips, limits),
    ]
    if town.can_drive(model):
        closed_loop.append(town.check(model, other.model if other else None, clips, limits))
    report(steps, steps, {})

    ours, theirs = Followed.of(own.followers), Followed.of(other.followers) if other else None
    no_rival = not_run(regression.NAME, _unfit(rival, model))
    plans = own.plannings, other.plannings if other else []
    return [
        open_loop.check(model, ours, theirs, limits),
        *([displacement.check(*plans, limits)] if model.bundle.manifest.paths else []),
        correction.check(own.probing, other.probing if other else None, limits),
        coloured,
        *closed_loop,
        cost.check(model, other.model if other else None, limits),
        regression.check(ours, theirs, closed_loop, limits) if theirs else no_rival,
    ]


def _watch(
    clips: Sequence[Clip], trials: Sequence[_Trial], trivial: Mapping[str, float], report: Callable[[int], None]
) -> dict[str, list[Resimulation]]:
    """One pass over the test frames. It returns the drives of the trivial drivers."""
    held: dict[str, list[Resimulation]] = {name: [] for name in trivial}
    seen_s = 0.0
    for done, clip in enumerate(clips, 1):
        probes = correction.probes_for(clip) if seen_s < _PROBED_S else []
        watchers = [watcher for trial in trials for watcher in trial.watchers(clip, probes)]
        if clip.geometry:
            for name, steering in trivial.items():
                held[name].append(Resimulation(clip, clip.geometry, holding(steering)))
                watchers.append(held[name][-1])
        watch(clip, watchers, [trial.model for trial in trials])
        seen_s += clip.seconds
        report(done)
    return held


def _unfit(rival: Model | None, model: Model) -> str:
    """Why there is nothing to compare with, if that is so."""
    if rival is None:
        return "No model is in service."
    if rival.unit != model.unit:
        return "The model in service does not steer in the same unit."
    return f"The model in service cannot run on this test driving. {rival.fault}" if rival.fault else ""
