"""From the analyser's layer to points, distances and Foxglove's schema."""

import io

import numpy as np
import pytest
from foxglove_schemas_protobuf.PointCloud_pb2 import PointCloud
from mcap.reader import make_reader

from pipelines.__main__ import main
from pipelines.depth.foxglove import as_mcap
from pipelines.depth.pictures import from_above
from pipelines.depth.scene import Scene, from_levels, to_levels
from pipelines.layers.files import Layer
from pipelines.layers.rows import Box
from tests.support.depth import WALL_M, prepared_for_depth, untrained
from vehiclelogger.sim import Pinhole


@pytest.fixture
def scene(road):
    return Scene(prepared_for_depth(road).spec, road.header)


@pytest.fixture
def levels():
    """A flat road under the sky, and on the left a van that is 12 m ahead."""
    depth_m = np.minimum(Pinhole().ground_depths_m[2::5, 2::5], 200)
    depth_m[10:18, 16:24] = 12
    return to_levels(depth_m)


def test_the_road_lies_flat_and_a_van_stands_on_its_own_side(scene, levels):
    cloud = scene.cloud(levels)
    van = cloud[cloud[:, 2] > 0.1]
    assert np.abs(cloud[cloud[:, 2] <= 0.1, 2]).max() < 0.03
    assert van[:, 0] == pytest.approx(12, abs=0.3)
    assert (van[:, 1].min(), van[:, 1].max()) == pytest.approx((2.3, 4), abs=0.3)
    rows, columns = np.nonzero(from_above(cloud)[..., 3] == 255)
    assert (rows.mean(), columns.mean()) == pytest.approx((140, 84), abs=2)


def test_a_loose_box_gets_its_objects_distance_and_one_outside_the_picture_gets_none(scene, levels):
    assert scene.distance(levels, Box("van", 70, 35, 130, 92)) == pytest.approx(np.hypot(12, 3.1), abs=0.3)
    assert scene.distance(levels, Box("van", -40, 35, -10, 92)) is None


@pytest.mark.parametrize(("metric", "topic"), [(True, "pseudo_lidar"), (False, "pseudo_lidar/relative")])
def test_clouds_come_back_from_an_indexed_mcap_file(scene, levels, metric, topic):
    cloud = scene.cloud(levels)
    content = b"".join(as_mcap(((n * 10**8, cloud) for n in range(200)), metric=metric, facts={}))
    reader = make_reader(io.BytesIO(content), validate_crcs=True)
    assert reader.get_summary().statistics.chunk_count > 1
    ((schema, channel, message),) = reader.iter_messages(starting_at=199 * 10**8)
    found = PointCloud.FromString(message.data)
    assert (schema.name, channel.topic, channel.metadata["labelled_by"]) == ("foxglove.PointCloud", topic, "model")
    assert [(field.name, field.offset) for field in found.fields] == [("x", 0), ("y", 4), ("z", 8)]
    assert (found.timestamp.ToNanoseconds(), found.point_stride, found.data) == (199 * 10**8, 12, cloud.tobytes())


def test_the_analyser_writes_a_layer_in_metres_and_says_how_to_get_a_model(road, road_folder, tmp_path, capsys):
    command = ["analyse", str(road_folder), "--analyser", "depth", "--out", str(tmp_path)]
    assert main(command) == 1
    assert "--recipe depth" in capsys.readouterr().err
    untrained(road).save(tmp_path / "depth.bundle")
    assert main([*command, "--set", f"model={tmp_path / 'depth.bundle'}"]) == 0
    rows = Layer.from_bytes(next(tmp_path.glob("layers/depth/*/*.parquet")).read_bytes()).rows
    assert [row.frame for row in rows] == list(range(0, 100, 2))
    depth_m = from_levels(rows[0].image)
    assert depth_m[:12] == pytest.approx(WALL_M, rel=0.015)
    assert depth_m[20:] == pytest.approx(Pinhole().ground_depths_m[102::5, 2::5], rel=0.015)
