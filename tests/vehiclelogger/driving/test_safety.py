"""Whatever sequence of inputs comes, the machine commands only while armed, and never beyond a limit."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vehiclelogger.driving.safety import Command, Inputs, Limits, Pedals, Sensed, State, Wish, step

MS = 1_000_000
ROUNDING = 1e-9
LIMITS = Limits(angle_rad=1, rate_radps=3, speed_mps=10, torque=0.5, torque_per_s=2, throttle=0.3, brake=0.4)
SOUND = {
    "step_ms": 10,
    "switch": None,
    "bus_ms": 10,
    "camera_ms": 30,
    "wish_ms": 60,
    "angle": 0.0,
    "speed": 5.0,
    "override": "",
    "wish": 0.1,
    "wished_pedals": None,
    "proposal": Command(0.1),
}

anything = st.sampled_from([math.nan, math.inf, -math.inf]) | st.floats()
ages_ms = st.integers(-5, 200)
large = st.floats(-20, 20)
pedals = st.builds(Pedals, anything, large) | st.builds(Pedals, large, anything)
limits = st.builds(Limits, st.sampled_from([1, 0.6, 3]), st.floats(0.1, 200), st.floats(6, 30), *[st.floats(0, 1)] * 4)
sound_steps = st.fixed_dictionaries(
    {
        "switch": st.sampled_from(["arm", None]),
        "step_ms": st.integers(0, 90),
        "angle": st.floats(-0.5, 0.5),
        "proposal": st.builds(Command, large, large, st.none() | st.builds(Pedals, large, large)),
    }
)
WILD = [
    ("step_ms", st.integers(-100, 1000)),
    ("switch", st.sampled_from(["disarm", "end test"])),
    ("bus_ms", ages_ms),
    ("camera_ms", ages_ms),
    ("wish_ms", ages_ms),
    ("angle", anything),
    ("angle", st.sampled_from([1.05, -0.65, 1, -1.15])),
    ("speed", anything),
    ("override", st.just("brake")),
    ("wish", anything),
    ("wished_pedals", pedals),
    ("proposal", st.builds(Command, anything, large) | st.builds(Command, large, anything)),
    ("proposal", st.builds(Command, large, large, pedals)),
]


@st.composite
def drives(draw):
    """Most steps are sound, so that the machine engages, and faults are few, so that none hides another."""
    kinds = draw(st.lists(st.sampled_from(WILD), min_size=1, max_size=2))
    faults = st.fixed_dictionaries({}, optional=dict(kinds))
    steps = st.tuples(sound_steps, st.just({}) | faults)
    return [sound | wild for sound, wild in draw(st.lists(steps, min_size=10, max_size=30))]


def walk(changes, limits=LIMITS):
    """Each step's facts, with the command before it and the state after."""
    state = State(time_ns=10**12)
    for change in changes:
        facts = SOUND | change
        now_ns = state.time_ns + facts["step_ms"] * MS
        sensed = Sensed(now_ns - facts["bus_ms"] * MS, facts["angle"], facts["speed"], facts["override"])
        wish = Wish(now_ns - facts["wish_ms"] * MS, facts["wish"], facts["wished_pedals"])
        inputs = Inputs(now_ns, facts["switch"], sensed, now_ns - facts["camera_ms"] * MS, wish, facts["proposal"])
        before, state = state.command, step(state, inputs, limits)
        yield facts, before, state


def is_unsafe(facts, limits):
    angle, torque, proposed_pedals = facts["proposal"]
    numbers = [facts[name] for name in ("angle", "speed", "wish")]
    numbers += [angle, torque, *(proposed_pedals or ()), *(facts["wished_pedals"] or ())]
    return (
        facts["switch"] not in (None, "arm")
        or facts["override"]
        or not all(map(math.isfinite, numbers))
        or any(facts[name] not in range(91) for name in ("step_ms", "camera_ms"))
        or facts["bus_ms"] not in range(71)
        or facts["wish_ms"] not in range(121)
        or abs(facts["speed"]) > limits.speed_mps
        or abs(facts["angle"]) > limits.angle_rad + 0.1
    )


@settings(derandomize=True, max_examples=300, deadline=None)
@given(drives(), limits)
def test_no_sequence_of_inputs_gives_a_command_when_disarmed_or_beyond_a_limit(changes, limits):
    is_armed = False
    for facts, before, state in walk(changes, limits):
        may_arm = facts["switch"] == "arm" and abs(facts["angle"]) <= limits.angle_rad
        is_armed = (is_armed or may_arm) and not is_unsafe(facts, limits)
        assert (state.command is not None) == is_armed
        if command := state.command:
            last, step_s = before or Command(facts["angle"]), min(facts["step_ms"], 10) / 1000
            assert abs(command.angle_rad) <= limits.angle_rad
            assert abs(command.angle_rad - last.angle_rad) <= limits.rate_radps * step_s + ROUNDING
            assert abs(command.torque) <= limits.torque
            assert abs(command.torque - last.torque) <= limits.torque_per_s * step_s + ROUNDING
            throttle, brake = command.pedals or (0, 0)
            assert 0 <= throttle <= limits.throttle
            assert 0 <= brake <= limits.brake
            assert not (throttle and brake)


@pytest.mark.parametrize(
    ("fault", "objection"),
    [
        ({"override": "brake"}, "the driver works the brake"),
        ({"switch": "disarm"}, "it was disarmed"),
        ({"step_ms": 91}, "the logger stalled"),
        ({"bus_ms": 71}, "the bus is silent"),
        ({"camera_ms": 91}, "the camera is stale"),
        ({"wish_ms": 121}, "the prediction is late"),
        ({"wish": math.inf}, "the prediction is not finite"),
        ({"proposal": Command(0, math.nan)}, "the prediction is not finite"),
        ({"speed": -10.1}, "the car is too fast"),
        ({"speed": math.nan}, "the car is too fast"),
        ({"angle": 1.11}, "the wheel is turned too far"),
    ],
)
def test_it_lets_go_in_the_step_of_a_fault_says_why_and_waits_to_be_armed_again(fault, objection):
    states = [state for _, _, state in walk([{"switch": "arm"}, fault, {}, {"switch": "arm"}])]
    assert [state.command is not None for state in states] == [True, False, False, True]
    assert states[1].objection == objection


def test_a_command_reaches_its_limits_from_the_wheel_and_stays_there():
    wild = {"angle": 0.4, "proposal": Command(9, -9, Pedals(9, 0))}
    commands = [state.command for _, _, state in walk([wild | {"switch": "arm"}, *[wild] * 40])]
    assert commands[0][:2] == pytest.approx((0.43, -0.02))
    assert commands[-1] == Command(1, -0.5, Pedals(0.3, 0))
