"""A model on a stored run: its outputs over one video, and where it looks in one frame."""

import math
import threading
from collections import defaultdict
from contextlib import AbstractContextManager
from functools import lru_cache

import cv2
import numpy as np

from fleet.review.stored import StoredRun
from fleet.runs.models import Run
from fleet.runs.previews import Clip
from fleet.training.models import TrainedModel
from pipelines.datasets.files import FromStore, cache_folder
from pipelines.datasets.version import StoredModel
from pipelines.gradcam import grad_cam
from vehiclelogger.driving.bundle import Bundle
from vehiclelogger.driving.runtime import Pilot
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.manifest import SEGMENT_NS, SIGNALS_TRACK, camera_track
from vehiclelogger.runs.messages import ROUTE_STREAM
from vehiclelogger.runs.reader import Run as Recording
from vehiclelogger.units import NS_PER_MS, NS_PER_S

# Grad-CAM runs in the web server, whose other threads have pages to serve.
_explaining = threading.Lock()


def predict(run: Run, model: TrainedModel, clip: Clip) -> tuple[list[float], dict[str, list[float]]]:
    """Each frame's offset from the clip's first in milliseconds, and each output for those frames."""
    stored, bundle = StoredRun(run), _fetched(model.stored)
    first_ns = round(clip.start_s(stored.header) * NS_PER_S)
    start_ns, end_ns = first_ns - NS_PER_MS, first_ns + round(clip.span_s * NS_PER_S) + NS_PER_MS
    pilot = Pilot(bundle)
    pilot.verify()
    offsets_ms: list[float] = []
    outputs: defaultdict[str, list[float]] = defaultdict(list)
    with _reading(stored, bundle, start_ns, end_ns) as recording:
        for time_ns, values in pilot.follow(recording, start_ns - _memory_ns(bundle), end_ns):
            if time_ns >= start_ns and all(map(math.isfinite, values.values())):
                offsets_ms.append(round((time_ns - first_ns) / NS_PER_MS, 2))
                for name, value in values.items():
                    outputs[name].append(round(value, 5))
    return offsets_ms, outputs


def attention_png(run: Run, model: TrainedModel, time_ns: int) -> bytes:
    """Grad-CAM of the frame that is showing, to lay over it: clear where the model does not look."""
    with _explaining:
        bundle = _fetched(model.stored)
        with _reading(StoredRun(run), bundle, time_ns, time_ns) as recording:
            heat = grad_cam(bundle, recording, time_ns).heat
    colours = cv2.applyColorMap(np.rint(heat * 255).astype(np.uint8), cv2.COLORMAP_TURBO)
    opacity = np.rint(np.sqrt(heat) * 255).astype(np.uint8)
    return cv2.imencode(".png", np.dstack([colours, opacity]))[1].tobytes()


def _memory_ns(bundle: Bundle) -> int:
    """How far back the frames lie that shape an output."""
    return round((bundle.manifest.history / bundle.manifest.rate_hz + 1) * NS_PER_S)


def _reading(stored: StoredRun, bundle: Bundle, start_ns: int, end_ns: int) -> AbstractContextManager[Recording]:
    manifest, wanted = stored.header.manifest, bundle.manifest.camera.name
    if len(manifest.cameras) > 1 and wanted != manifest.forward_camera:
        raise FleetloopError(f"The model looks through the camera {wanted}. Choose one for {manifest.forward_camera}.")
    start_ns -= _memory_ns(bundle)
    cameras = [manifest.forward_camera or wanted, *(camera.name for camera in bundle.manifest.other_cameras)]
    files = stored.files({camera_track(name) for name in cameras}, start_ns, end_ns)
    if bundle.manifest.streams:
        # A route may have been chosen long before. In a run with none, the track just ahead stands in for it.
        near = stored.files({SIGNALS_TRACK}, start_ns, end_ns + SEGMENT_NS)
        files += [file for file in stored.files({SIGNALS_TRACK}) if file in near or ROUTE_STREAM in file.streams]
    return stored.reading(files)


@lru_cache(maxsize=1)
def _fetched(model: StoredModel) -> Bundle:
    return Bundle.open(FromStore(cache_folder()).bundle(model))
