"""A real logger process, and the simulated car in another."""

import json
import os
import signal
import stat
from contextlib import suppress

import pytest

from tests.support.car import Logger
from tests.support.driving import WiredCar, is_enabled, line_up, stored
from tests.support.waiting import wait_for
from vehiclelogger.errors import FleetloopError
from vehiclelogger.ui.client import ask_logger


def frames_during(car, steps):
    """What the car hears once all that was sent so far has arrived."""

    def wait(steps):
        until = car.steps + steps
        wait_for(lambda: car.steps >= until)
        return len(car.heard)

    start = wait(15)
    return car.heard[start : wait(steps)]


def stop_while_steering(car, process, kind):
    """On a busy machine the logger may let go by itself first, and then it is armed again."""
    home = car.logger.home

    def was_steering():
        with suppress(FleetloopError):
            ask_logger(home, "POST", "arm", key=home.arming_key.read_text(), shape="sine", degrees=5.0, period_s=20.0)
        if not car.chassis.is_commanded:
            return False
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        frames_during(car, 0)
        if is_steering := any(map(is_enabled, car.heard[-3:])):
            process.send_signal(kind)
        else:
            process.send_signal(signal.SIGCONT)
        return is_steering

    wait_for(was_steering)


def test_a_logger_is_silent_until_allowed_and_armed_and_again_once_frozen_or_killed(tmp_path):
    with WiredCar(tmp_path) as car, car.logger.running() as process:
        logger = car.logger
        line_up(logger.home, stored(logger.home, 3, size=(64, 48)))
        ask_logger(logger.home, "POST", "start")
        wait_for(lambda: ask_logger(logger.home, "POST", "steering")["model"] is not None)
        assert "does not allow actuation" in logger.attempt("arm").stderr
        ask_logger(logger.home, "POST", "stop")
        car.allow_actuation()
        assert "only while it records" in logger.attempt("arm").stderr
        ask_logger(logger.home, "POST", "start")
        assert (frames_during(car, 20), car.heard) == ([], [])
        try:
            stop_while_steering(car, process, signal.SIGSTOP)
            assert (frames_during(car, 20), car.chassis.is_commanded) == ([], False)
        finally:
            process.send_signal(signal.SIGCONT)
        wait_for(lambda: not ask_logger(logger.home, "GET", "status")["armed"])
        assert (frames_during(car, 20), car.chassis.is_commanded) == ([], False)
        stop_while_steering(car, process, signal.SIGKILL)
        assert (frames_during(car, 20), car.chassis.is_commanded) == ([], False)


def test_a_track_day_from_the_command_line(tmp_path):
    logger = Logger(tmp_path)
    home = logger.home
    models = stored(home, 3), stored(home, 4, gain=0.2)
    line_up(home, models[0], preloaded=models)
    with logger.running("--drive"):
        assert stat.S_IMODE(home.arming_key.stat().st_mode) == 0o600
        report = json.loads(logger("tune", "sine", "--period", "0.5", "--yes", "--json"))
        assert (0.6 < report["gain"] < 1, 0.02 < report["lag_s"] < 0.1) == (True, True)
        logger("models", "--choose", "4")
        logger("start")
        assert "only while the car is parked" in logger.attempt("models", "--choose", "3").stderr
        for action in ("arm", "arming-code"):
            with pytest.raises(FleetloopError, match="may not arm"):
                ask_logger(home, "POST", action)
        wait_for(lambda: ask_logger(home, "POST", "steering")["model"] is not None)
        logger("arm")
        logger("disarm")
        assert "4, in shadow mode" in logger("status")
        logger("stop")
    chosen, other = json.loads(logger("models", "--json", "--hours", "1"))
    assert (chosen["in_use"], chosen["steered_m"] > 0, other["runs"], other["steered_m"]) == (True, True, 1, 0)
    assert logger("models").splitlines()[2].split() == ["3", "preloaded", "yes", "1", "0.00", "km", "0", "-", "-", "0"]
