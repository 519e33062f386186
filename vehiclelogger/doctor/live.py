"""The checks that need the devices. They run in whichever process holds them: the logger's, or the doctor's own."""

import hashlib
import time
from collections import deque
from collections.abc import Iterator, Mapping

from pydantic import BaseModel

from vehiclelogger.canbus.listening import listen_only_problem
from vehiclelogger.doctor import steering
from vehiclelogger.doctor.actuation import check_actuation
from vehiclelogger.doctor.buses import check_dbc, check_traffic
from vehiclelogger.doctor.findings import Finding
from vehiclelogger.doctor.sensors import as_sentence, check_camera, check_gnss
from vehiclelogger.doctor.signals import check_signal
from vehiclelogger.doctor.survey import Survey
from vehiclelogger.profile import Profile
from vehiclelogger.recording.recorder import Recorder
from vehiclelogger.runs.manifest import Vehicle
from vehiclelogger.runs.messages import CAMERA_PREFIX, Message
from vehiclelogger.sources.gnss import GnssSource
from vehiclelogger.status import sensor_problems
from vehiclelogger.units import NS_PER_S

_TICK_S = 0.05
_WAKING_S = 5.0
"""The longest wait for sensors that were opened a moment ago."""


class Examination(BaseModel):
    findings: list[Finding]
    steering_sign: Finding | None
    vehicle: Vehicle
    simulated: bool
    profile_digest: str
    clock_ahead_s: float | None
    """The system's clock against GPS."""


def profile_digest(profile: Profile, dbc_files: Mapping[str, bytes]) -> str:
    return hashlib.sha256(profile.model_dump_json().encode() + b"".join(dbc_files.values())).hexdigest()


def examine(recorder: Recorder, seconds: float) -> Examination:
    """Listen to a recorder whose sources have been started. A run that is open goes on undisturbed."""
    car = recorder.car
    awake_s = time.monotonic() + min(seconds, _WAKING_S)
    while time.monotonic() < awake_s and any(s.problem and not s.failure for s in recorder.supervisors):
        time.sleep(_TICK_S)
    started_ns = car.clock()
    survey = _listen(recorder, seconds)
    seconds = (car.clock() - started_ns) / NS_PER_S or seconds
    fix = survey.fixes[-1] if survey.fixes and not car.keeps_own_time else None
    ahead_ns = time.time_ns() - (car.clock() - fix.time_ns) - fix.utc_ns if fix and fix.utc_ns else None
    return Examination(
        findings=list(_judge(recorder, survey, seconds)),
        steering_sign=steering.check_sign(survey.signal("steering"), survey.fixes, "just now"),
        vehicle=car.manifest.vehicle,
        simulated=car.manifest.simulated,
        profile_digest=profile_digest(car.profile, car.dbc_files),
        clock_ahead_s=None if ahead_ns is None else ahead_ns / NS_PER_S,
    )


def _judge(recorder: Recorder, survey: Survey, seconds: float) -> Iterator[Finding]:
    profile, vehicle = recorder.car.profile, recorder.car.manifest.vehicle
    sending = None
    if recorder.car.allows_actuation:
        finding, sending = check_actuation(recorder.car)
        yield finding
    failed = {supervisor.name for supervisor in recorder.supervisors if supervisor.failure}
    for name, problem in sensor_problems(recorder).items():
        part = name.partition("/")[2]
        if name in failed:
            cure = "Check its cable, its name in the profile, and that this user may open it."
            yield Finding(name, "failed", f"It does not open. {as_sentence(problem)} {cure}")
        elif name.startswith("can/"):
            yield from _judge_bus(recorder, part, survey, seconds, sends=part == sending)
        elif name.startswith(CAMERA_PREFIX):
            fps = profile.camera[part].fps if part in profile.camera else None
            yield check_camera(name, survey.picture_stamps_ns[part], survey.picture(part), fps)
        elif name == GnssSource.name:
            yield check_gnss(name, survey.fixes, problem)
        elif problem:
            yield Finding(name, "failed", f"{as_sentence(problem)} Check its cable, and its section of the profile.")
        else:
            yield Finding(name, "ok", "It delivers.")
    for name, rule in vehicle.signals.items():
        if survey.frames(vehicle.buses[rule.bus].number):
            yield check_signal(name, vehicle, survey.signal(name), survey.fixes)
        else:
            yield Finding(f"signal/{name}", "not checked", f"The bus {rule.bus} gave no frames.")
    if profile.recording.start_on == "ignition" and not recorder.monitor.ignition_is_on:
        cure = "If it is on, correct `ignition_signal` under [recording], or no run will start by itself."
        yield Finding("ignition", "warning", f"The logger takes the ignition to be off. {cure}")


def _judge_bus(recorder: Recorder, name: str, survey: Survey, seconds: float, *, sends: bool) -> Iterator[Finding]:
    section = recorder.car.profile.can[name]
    heard = survey.frames(section.bus)
    yield check_traffic(f"can/{name}", section, heard, seconds)
    if not (section.is_tsn or sends):
        problem = listen_only_problem(section)
        yield Finding(f"listen-only/{name}", "warning" if problem else "ok", problem or "The adapter only listens.")
    if database := recorder.monitor.databases.get(name):
        yield check_dbc(f"dbc/{name}", database, heard)


def _listen(recorder: Recorder, seconds: float) -> Survey:
    survey, clock = Survey(), recorder.car.clock
    arrived: deque[Message] = deque()
    end_ns = clock() + seconds * NS_PER_S
    # A simulated car's clock stops when its source does.
    with recorder.monitor.listening(arrived.append):
        while clock() < end_ns and not all(supervisor.has_ended for supervisor in recorder.supervisors):
            time.sleep(_TICK_S)
            for _ in range(len(arrived)):
                survey.add(arrived.popleft())
    return survey
