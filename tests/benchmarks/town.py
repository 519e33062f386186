"""The simulated town, at the size that a model sees, on one core."""

import time

from tests.benchmarks import Result

SEEDS = (0, 1, 2)
"""A day, a night and rain."""
NEEDED_FPS = 300


def town_render(_scratch):
    """Whole routes in CPU time, with the town built, the traffic and the expert stepped, and the referee watching.

    No other simulator of towns runs here, so the baseline is the rate that experiments need.
    """
    import cv2

    from vehiclelogger.sim.town.expert import expert
    from vehiclelogger.sim.town.render import TownRenderer
    from vehiclelogger.sim.town.trial import score_route
    from vehiclelogger.sim.town.world import TownWorld

    cv2.setNumThreads(1)
    rates = {}
    for seed in SEEDS:
        start_s = time.process_time()
        world = TownWorld(seed)
        renderer, shapes = TownRenderer(world), []

        def decide(world, renderer=renderer, shapes=shapes):
            shapes.append(renderer.pictures()["front"].shape)
            return expert(world)

        assert score_route(decide, world).driving_score == 100
        assert set(shapes) == {(96, 192, 3)}
        rates[f"{renderer.looks.conditions}_fps"] = round(len(shapes) / (time.process_time() - start_s))
    return Result(min(rates.values()), NEEDED_FPS, "frames/s", True, 1.0, rates)


BENCHMARKS = {"town-render": town_render}
