import pytest

from tests.support.frames import frames_of
from vehiclelogger.canbus.dbc import parse_dbc
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.manifest import Bus, SignalRule, Vehicle
from vehiclelogger.runs.signals import SignalDecoder, VehicleDecoder

DBC = b"""BO_ 1 COARSE: 1 X
 SG_ S : 0|8@1+ (10,0) [0|0] "" X
BO_ 2 FINE: 1 X
 SG_ S : 0|8@1+ (1,0) [0|0] "" X
"""
BUSES = {"front": Bus(number=0, dbc="dbc/front.dbc"), "rear": Bus(number=1, dbc="dbc/rear.dbc")}
DATABASES = dict.fromkeys(BUSES, parse_dbc(DBC, "car.dbc"))


def test_buses_that_use_the_same_id_never_mix():
    decoder = VehicleDecoder(Vehicle(buses=BUSES), DATABASES, ["front/FINE.S", "rear/FINE.S"])
    decoded = decoder.decode(frames_of((0, 0, 2, [5]), (1, 1, 2, [6]), (2, 2, 2, [7])))
    assert [found.values.tolist() for found in decoded.values()] == [[5], [6]]


@pytest.mark.parametrize(("name", "cure"), [("FINE.S", "front/FINE.S or rear/FINE.S"), ("roof/FINE.S", "--dbc")])
def test_a_name_that_fits_no_one_bus_is_refused(name, cure):
    with pytest.raises(FleetloopError, match=cure):
        VehicleDecoder(Vehicle(buses=BUSES), DATABASES, [name])


def test_a_sum_holds_each_terms_last_value_across_batches():
    rule = SignalRule(bus="front", terms=("COARSE.S", "FINE.S"), gain=2, offset=0)
    decoder = SignalDecoder(Vehicle(buses=BUSES, signals={"steering": rule}), DATABASES)
    batches = [(0, 0, 1, [1])], [(1, 0, 9, [0])], [(2, 0, 2, [3]), (3, 0, 1, [2])], [(4, 0, 2, [4])]
    found = [[samples.values.tolist() for samples in decoder.decode(frames_of(*batch))] for batch in batches]
    assert found == [[], [], [[26, 46]], [[48]]]
