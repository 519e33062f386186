"""One name for each class, whatever a model or a labelling tool calls it."""

import re

PEDESTRIAN, CAR, VEHICLE = "pedestrian", "car", "vehicle"
VEHICLES = frozenset({CAR, "truck", "bus", "motorcycle", VEHICLE})
PRIVATE = frozenset({PEDESTRIAN, "bicycle", *VEHICLES})
"""What a private export blurs."""
DEFAULT_CLASSES = (*sorted(PRIVATE), "animal", "traffic_light", "traffic_sign")

_OTHER_NAMES = {
    PEDESTRIAN: "person people pedestrians persons person_sitting rider cyclist",
    CAR: "cars van",
    "truck": "trucks lorry trailer",
    "motorcycle": "motorbike motor",
    "bicycle": "bike",
    "animal": "cat dog horse sheep cow bear",
    "traffic_light": "trafficlight",
    "traffic_sign": "trafficsign stop_sign street_sign",
}
_CLASSES = {other: name for name, others in _OTHER_NAMES.items() for other in others.split()}


def class_of(label: str) -> str:
    """One word in lower case, which the search can take as a term."""
    word = "_".join(re.findall(r"[^\W_]+", label.casefold()))
    return _CLASSES.get(word, word)


def classes_in(text: str) -> set[str]:
    return set(map(class_of, re.split("[,;]", text))) - {""}


def family_of(name: str) -> str:
    """Detectors waver between the kinds of vehicle, so these may be the same object."""
    return VEHICLE if name in VEHICLES else name
