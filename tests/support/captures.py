"""A car with capture rules, and made-up drives in which chosen things happen."""

from contextlib import contextmanager
from uuid import uuid4

import numpy as np

from tests.support.runs import ORIGIN_NS, UTC_NS
from vehiclelogger.capture.cutter import Cutter
from vehiclelogger.capture.rules import Rule, Rules
from vehiclelogger.files import write_atomically
from vehiclelogger.home import CarHome
from vehiclelogger.recording.spool import Spool
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import Manifest
from vehiclelogger.runs.messages import TAKEOVER, Event, Fix, Picture, Samples
from vehiclelogger.runs.timing import Timing, Utc
from vehiclelogger.runs.video import from_rgb
from vehiclelogger.runs.writer import RunWriter
from vehiclelogger.units import NS_PER_S

FPS = 5


def give_rules(home, *rules):
    """Each is a rule's fields. Its name is its trigger unless it has another."""
    rules = tuple(Rule(**{"name": rule["trigger"], "before_s": 2, "after_s": 2, "apart_s": 1} | rule) for rule in rules)
    write_atomically(home.capture_rules, Rules(rules=rules).model_dump_json().encode())


@contextmanager
def recording(spool, **manifest):
    """Yields `drive(until_s, ...)`. Streams are numbers or functions of the time, with `__` for the slash."""
    manifest = Manifest(**{"id": uuid4()} | manifest)
    timing = Timing(origin_ns=ORIGIN_NS, utc=Utc(start_ns=UTC_NS, source="gnss"))
    frames = 0

    def drive(until_s, *, takeovers_s=(), private=False, **streams):
        nonlocal frames
        for frame in range(frames, round(until_s * FPS)):
            now, time_s = ORIGIN_NS + frame * NS_PER_S // FPS, frame / FPS
            pixels = np.full((32, 48, 3), 60, np.uint8)
            pixels[:, frame % 48] = 230
            writer.write(Picture("front", "camera", now, now, from_rgb(pixels)), private=private)
            writer.write(Fix("gnss", now, None, 48 + time_s * 1e-4, 11), private=private)
            for name, value in ({"steering": 0.0, "speed": 14.0} | streams).items():
                values = np.array([value(time_s) if callable(value) else value], float)
                writer.write(Samples(name.replace("__", "/"), "log", np.array([now]), np.array([now]), values))
            if time_s in takeovers_s:
                writer.write(Event(now, TAKEOVER, "The driver took over."))
            frames += 1
        return manifest

    with RunWriter(spool.folder_for(manifest.id), RunHeader(manifest=manifest, timing=timing)) as writer:
        yield drive


def record(spool, seconds, **happenings):
    with recording(spool) as drive:
        return drive(seconds, **happenings)


def cut_clips(folder, *takeovers_s, **streams):
    """A drive that ends 3 s after its last takeover, and then the clips that a rule named `takeover` cuts from it."""
    give_rules(home := CarHome(folder), {"trigger": "takeover"})
    record(spool := Spool(home.spool), max(takeovers_s) + 3, takeovers_s=takeovers_s, **streams)
    Cutter(home, spool, spool.make_room).cut()
    return [run.reader() for run in sorted(spool.runs(), key=lambda run: run.header.start_ns)]
