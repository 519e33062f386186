"""Ground truth, as extra streams of a run. No model that drives is given them."""

import json
from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from vehiclelogger.runs.messages import LOGGER_CLOCK, Record, Schema
from vehiclelogger.runs.records import json_schema
from vehiclelogger.sim.town.actors import SIZES_M, Actor
from vehiclelogger.sim.town.render import TownRenderer, Truth
from vehiclelogger.sim.town.world import TownWorld
from vehiclelogger.sim.truth import TRUTH_PREFIX, depth_record, image_record

_ACTORS = json_schema("fleetloop.TrueActors", {"actors": "array"})
_BOXES = json_schema("fleetloop.TrueBoxes", {"boxes": "array"})
_BOXED = ("car", "parked car", "pedestrian", "traffic light")


def truth_records(world: TownWorld, renderer: TownRenderer, now_ns: int) -> Iterator[Record]:
    parked = [actor for actor in world.fixtures.actors if actor.kind == "parked car"]
    heads = [head._replace(state=world.traffic.signal(lane)) for lane, head in world.fixtures.heads.items()]
    actors = [world.our_car(), *world.traffic.actors((0, 0), np.inf), *parked, *heads]
    yield _json_record("actors", _ACTORS, now_ns, {"actors": [_described(actor) | _placed(actor) for actor in actors]})
    for camera in renderer.cameras:
        truth = renderer.truth(camera)
        yield _json_record(f"boxes/{camera}", _BOXES, now_ns, {"boxes": list(_boxes(truth))})
        yield depth_record(camera, now_ns, truth.depth_m)
        yield image_record("drivable", camera, now_ns, truth.drivable * np.uint8(255))


def _described(actor: Actor) -> dict[str, object]:
    return {"kind": actor.kind, "number": actor.number, "state": actor.state}


def _placed(actor: Actor) -> dict[str, object]:
    measures = {**actor.pose._asdict(), "speed_mps": actor.speed_mps}
    return {**{name: round(value, 4) for name, value in measures.items()}, "size_m": SIZES_M[actor.kind]}


def _boxes(truth: Truth) -> Iterator[dict[str, object]]:
    """Round the pixels that show each, so that what is hidden has none."""
    for owner in np.unique(truth.owners[truth.owners >= 0]).tolist():
        if (actor := truth.actors[owner]).kind in _BOXED:
            shown: NDArray[np.uint8] = (truth.owners == owner).view(np.uint8)
            yield _described(actor) | {"box": cv2.boundingRect(shown), "pixels": int(shown.sum())}


def _json_record(name: str, schema: Schema, now_ns: int, content: object) -> Record:
    return Record(TRUTH_PREFIX + name, LOGGER_CLOCK, now_ns, now_ns, schema, json.dumps(content).encode())
