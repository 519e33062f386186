"""Closed-loop driving in a town: a model gets what a real car would give it, and has the wheel and the pedals."""

import math
import multiprocessing
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Protocol

import av
import cv2
import numpy as np

from vehiclelogger.errors import FleetloopError
from vehiclelogger.navigation.following import CONTROLS
from vehiclelogger.runs.messages import LOGGER_CLOCK, Fix, Picture, Record, Samples
from vehiclelogger.runs.video import from_rgb
from vehiclelogger.sim.camera import Pinhole
from vehiclelogger.sim.receiver import FIX_PERIOD_NS
from vehiclelogger.sim.render import Pixels
from vehiclelogger.sim.scoring import delay_line
from vehiclelogger.sim.town.instruments import RATES_HZ, Instruments, picture_period_ns
from vehiclelogger.sim.town.looks import Conditions
from vehiclelogger.sim.town.referee import Referee, RouteScore
from vehiclelogger.sim.town.render import TownRenderer
from vehiclelogger.sim.town.world import TICK_NS, TownWorld
from vehiclelogger.sim.vehicle import Controls
from vehiclelogger.sim.world import STEP_NS

Watcher = Callable[[TownWorld, Pixels, Mapping[str, float]], None]


class Driver(Protocol):
    """`vehiclelogger.driving.runtime.Pilot` is one."""

    def observe(self, message: Samples | Fix | Record | Picture) -> None:
        """The route, the speed, a fix, or the picture of a camera other than the first."""

    def step(self, time_ns: int, frame: av.VideoFrame) -> Mapping[str, float]:
        """`steering` in radians, left positive, and `throttle` and `brake` from 0 to 1."""


def drive_route(
    driver: Driver,
    *,
    seed: int,
    rate_hz: float = 20,
    cameras: Mapping[str, Pinhole] | None = None,
    conditions: Conditions | None = None,
    delay_s: float = 0.0,
    watch: Watcher | None = None,
) -> RouteScore:
    """The world waits for the driver's answer, which reaches the car `delay_s` after its picture was taken."""
    period_ns, delayed = picture_period_ns(rate_hz), delay_line(delay_s, Controls(0.0))
    world = TownWorld(seed)
    referee, renderer = Referee(world), TownRenderer(world, cameras, conditions)
    instruments = Instruments(world)
    # The route runs on past the finish, as its end would be a reason to stop.
    driver.observe(instruments.route(0, referee.last_leg + 1).record(0))
    controls = Controls(0.0)

    def decide(world: TownWorld) -> Controls:
        nonlocal controls
        now_ns = world.time_ns
        if now_ns % FIX_PERIOD_NS == 0:
            driver.observe(instruments.receiver.measure(now_ns, world.car))
        if now_ns % period_ns == 0:
            time_ns = np.array([now_ns])
            driver.observe(
                Samples("speed", LOGGER_CLOCK, time_ns, time_ns, np.array([instruments.readings().speed_mps]))
            )
            (_, pixels), *others = renderer.pictures().items()
            for name, other in others:
                driver.observe(Picture(name, LOGGER_CLOCK, now_ns, now_ns, from_rgb(other)))
            outputs = driver.step(now_ns, from_rgb(pixels))
            controls = _checked(outputs, world.time_s)
            if watch:
                watch(world, pixels, outputs)
        return controls

    return score_route(decide, world, referee, delayed)


def score_route(
    decide: Callable[[TownWorld], Controls],
    world: TownWorld,
    referee: Referee | None = None,
    delayed: Callable[[Controls], Controls] = lambda controls: controls,
) -> RouteScore:
    """Ask `decide`, which may see the truth, at every tick."""
    referee = referee or Referee(world)
    while referee.ending is None:
        controls = decide(world)
        for _ in range(TICK_NS // STEP_NS):
            world.step(delayed(controls))
        referee.watch()
    return referee.score()


def rate_for(model_hz: float) -> int:
    """The fewest pictures a second that leave a model none of its ticks short."""
    return next((rate_hz for rate_hz in RATES_HZ if rate_hz >= model_hz), RATES_HZ[-1])


def drive_routes(
    make_driver: Callable[[], Driver],
    seeds: Iterable[int],
    *,
    processes: int = 1,
    rate_hz: float = 20,
    cameras: Mapping[str, Pinhole] | None = None,
    conditions: Conditions | None = None,
    delay_s: float = 0.0,
) -> Iterator[RouteScore]:
    """In the seeds' order, each with a new driver. For several processes, `make_driver` must be picklable."""
    route = partial(drive_route, rate_hz=rate_hz, cameras=cameras, conditions=conditions, delay_s=delay_s)
    drive = partial(_drive_afresh, route, make_driver)
    if processes == 1:
        yield from map(drive, seeds)
        return
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _use_one_thread) as pool:
        yield from pool.map(drive, seeds)


def _drive_afresh(route: partial[RouteScore], make_driver: Callable[[], Driver], seed: int) -> RouteScore:
    return route(make_driver(), seed=seed)


def _checked(outputs: Mapping[str, float], time_s: float) -> Controls:
    steering_rad, throttle, brake = (float(outputs.get(name, math.nan)) for name in CONTROLS)
    if not math.isfinite(steering_rad + throttle + brake):
        raise FleetloopError(
            f"After {time_s} s the model gave steering {steering_rad}, throttle {throttle} and brake {brake}. "
            "A town needs a number for each: check its recipe and its training."
        )
    return Controls(steering_rad, min(max(throttle, 0.0), 1.0), min(max(brake, 0.0), 1.0))


def _use_one_thread() -> None:
    cv2.setNumThreads(1)
