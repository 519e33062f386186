import importlib
import inspect
import json

import can
import pytest

from tests.support.machine import require
from vehiclelogger.canbus.listening import link_problem, listen_only_options, listen_only_problem
from vehiclelogger.profile import CanSection


@pytest.mark.parametrize("interface", [name for name in sorted(can.VALID_INTERFACES) if listen_only_options(name)])
def test_python_can_knows_each_option(interface):
    # Its back ends ignore an option that they do not know.
    module, bus = can.interfaces.BACKENDS[interface]
    source = inspect.getsource(getattr(importlib.import_module(module), bus).__init__)
    assert all(option in source for option in listen_only_options(interface))


@pytest.mark.parametrize(
    ("interface", "options", "words"),
    [("slcan", {}, ""), ("slcan", {"listen_only": False}, "Remove listen_only"), ("ixxat", {}, "in the adapter")],
)
def test_an_adapter_that_may_acknowledge_is_named(interface, options, words):
    problem = listen_only_problem(CanSection(channel=0, interface=interface, options=options))
    assert words in problem
    assert bool(problem) == bool(words)


def link(kind, **settings):
    return json.dumps([{"ifname": "can0", "linkinfo": {"info_kind": kind, "info_data": settings}}]).encode()


def test_a_socketcan_link_that_acknowledges_gets_the_command_that_stops_it():
    assert link_problem("can0", link("vcan")) == link_problem("can0", link("can", ctrlmode=["FD", "LISTEN-ONLY"])) == ""
    problem = link_problem("can0", link("can", bittiming={"bitrate": 250000}))
    assert problem.endswith("ip link set can0 up type can bitrate 250000 listen-only on")


def test_the_kernel_is_asked_about_a_socketcan_link():
    require("ip")
    assert "There is no interface can99" in listen_only_problem(CanSection(channel="can99"))
    assert "lo is not listen-only" in listen_only_problem(CanSection(channel="lo"))
