"""Models in a car, and the simulated car as a real logger meets it: on a bus that joins processes."""

import pickle
import select
import socket
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

import can
import numpy as np
from onnx import TensorProto, helper

from tests.support.bundles import HEIGHT, WIDTH, graph, make_bundle
from tests.support.car import Logger
from tests.support.page import camera
from vehiclelogger.driving.actuation import pin_of
from vehiclelogger.driving.bundle import Bundle, Output
from vehiclelogger.driving.store import Lineup, ModelStore
from vehiclelogger.profile import Profile
from vehiclelogger.sim.camera import SIZE
from vehiclelogger.sim.chassis import Chassis, Grip, chassis_database
from vehiclelogger.sim.specification import PROFILE_PATH
from vehiclelogger.sim.vehicle import Controls
from vehiclelogger.sim.world import STEP_S, World

STEERING_COMMAND = chassis_database().get_message_by_name("STEERING_COMMAND")


def stored(home, version, *, may_drive=True, **bundle):
    """By default it takes the simulated camera, and steers nearly straight on."""
    model = ModelStore(home).slot(version, "ab", may_drive=may_drive)
    make_bundle(model.path, **{"size": SIZE, "gain": 0.05} | bundle)
    return model


def with_convolution(model):
    """Much the same model, with a feature map for Grad-CAM to cut at."""
    node, tensor = helper.make_node, helper.make_tensor_value_info
    encoder = graph(
        [
            node("Cast", ["pixels"], ["values"], to=TensorProto.FLOAT),
            node("Transpose", ["values"], ["planes"], perm=[0, 3, 1, 2]),
            node("Conv", ["planes", "kernel"], ["map"]),
            node("ReduceMean", ["map"], ["scores"], axes=[1, 2], keepdims=0),
            node("Softmax", ["scores"], ["features"]),
        ],
        tensor("pixels", TensorProto.UINT8, [1, HEIGHT, WIDTH, 3]),
        tensor("features", TensorProto.FLOAT, [1, WIDTH]),
        kernel=np.full((1, 3, HEIGHT, 1), 0.02 / HEIGHT, np.float32),
    )
    replace(Bundle.open(model.path), encoder=encoder.SerializeToString()).save(model.path)
    return model


def with_pedals(model):
    """A model that takes the speed, steers straight on, and lifts the throttle as it nears 20 m/s."""
    node, tensor, names = helper.make_node, helper.make_tensor_value_info, ("steering", "throttle", "brake")
    head = graph(
        [
            node("ReduceSum", ["features"], ["sum"], keepdims=0),
            *(node("Mul", ["sum", "zero"], [name]) for name in ("steering", "brake")),
            node("Sub", ["top", "speed"], ["short"]),
            node("Div", ["short", "top"], ["throttle"]),
        ],
        tensor("features", TensorProto.FLOAT, [1, 1, WIDTH]),
        tensor("steering", TensorProto.FLOAT, None),
        zero=np.float32(0),
        top=np.float32(20),
    )
    head.graph.input.append(tensor("speed", TensorProto.FLOAT, [1, 1]))
    head.graph.output.extend(tensor(name, TensorProto.FLOAT, None) for name in names[1:])
    bundle = Bundle.open(model.path)
    outputs = (*bundle.manifest.outputs, *(Output(name=name, unit="1") for name in names[1:]))
    changes = {"signals": ("speed",), "outputs": outputs, "expected": (dict.fromkeys(names, 0.0),)}
    samples = {"speed": np.full((1, 1), 20, np.float32)}
    manifest = bundle.manifest.model_copy(update=changes)
    replace(bundle, manifest=manifest, head=head.SerializeToString(), sample_inputs=samples).save(model.path)
    return model


def line_up(home, *models, **others):
    assert ModelStore(home).switch_to(Lineup(*models, **others))


def is_enabled(frame):
    return frame.arbitration_id == STEERING_COMMAND.frame_id and bool(STEERING_COMMAND.decode(frame.data)["ENABLE"])


class WireBus(can.BusABC):
    """Stands in for SocketCAN. Its channel is a folder, in which each end leaves the number of its UDP port."""

    def __init__(self, channel, **_):
        super().__init__(channel)
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.bind(("127.0.0.1", 0))
        self._place = Path(channel, str(self._socket.getsockname()[1]))
        self._place.touch()

    def send(self, msg, timeout=None):
        content = pickle.dumps((time.monotonic(), msg.arbitration_id, msg.data))
        for other in set(self._place.parent.iterdir()) - {self._place}:
            self._socket.sendto(content, ("127.0.0.1", int(other.name)))

    def _recv_internal(self, timeout):
        if not select.select([self._socket], [], [], timeout)[0]:
            return None, False
        sent_s, frame_id, data = pickle.loads(self._socket.recv(1024))
        return can.Message(sent_s, frame_id, is_extended_id=False, data=data), False

    def shutdown(self):
        super().shutdown()
        self._place.unlink(missing_ok=True)
        self._socket.close()


def wired_camera(name, clock, unplugged):
    """A plug-in for the profile. It fails while that file exists."""
    sensor = camera()
    make = sensor.make

    def checked(now_ns):
        if Path(unplugged).exists():
            raise OSError("No such device")
        return make(now_ns)

    sensor.make = checked
    return sensor


class WiredCar:
    """It stands still in a thread of its own, and keeps each frame that it hears. `logger` is installed in it."""

    def __init__(self, folder):
        self.logger = Logger(folder, (sys.executable, "-m", __name__))
        self.heard, self.steps, self.unplugged = [], 0, folder / "unplugged"
        self.chassis, self.grip, self.is_silent = Chassis(), Grip(), False
        (wire := folder / "wire").mkdir(parents=True)
        self._bus, self._is_over = WireBus(wire), threading.Event()
        self._thread = threading.Thread(target=self._run)
        text = PROFILE_PATH.read_text().replace('[gnss]\ndevice = "simulated"', "[page]\nport = 0")
        text = text.replace('"virtual"', '"socketcan"').replace("simulated0", str(wire))
        text = text.replace("car.dbc", str(PROFILE_PATH.with_name("car.dbc")))
        text += f'[plugin.eye]\nfactory = "tests.support.driving:wired_camera"\noptions.unplugged = "{self.unplugged}"'
        self.logger.home.root.mkdir()
        self.logger.home.profile.write_text(text)

    def allow_actuation(self):
        profile = Profile.load(self.logger.home.profile)
        pin, actuator = pin_of(profile, profile.dbc_files()), "vehiclelogger.sim.actuator:ByAngle"
        self.logger.home.actuation.write_text(f'actuator = "{actuator}"\nbus = "chassis"\npinned = "{pin}"')

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._is_over.set()
        self._thread.join()
        self._bus.shutdown()

    def _run(self):
        world = World(0, speed_mps=0, gusts=False)
        while not self._is_over.wait(STEP_S - time.monotonic() % STEP_S):
            for frame in iter(lambda: self._bus.recv(0), None):
                self.heard.append(frame)
                self.chassis.hear(frame, world.time_ns)
            self.chassis.tend(world.time_ns, self.grip)
            for frame in self.chassis.broadcast(world.time_ns, world.car, self.grip, steered=self.chassis.is_commanded):
                if not self.is_silent:
                    self._bus.send(frame)
            world.step(self.chassis.controls(Controls(0.0)))
            self.steps += 1


if __name__ == "__main__":
    from vehiclelogger.cli import main

    can.interfaces.BACKENDS["socketcan"] = "tests.support.driving", "WireBus"
    main()
