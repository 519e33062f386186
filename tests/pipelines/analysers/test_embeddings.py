import numpy as np
import pytest

from pipelines.analysers.similar import ANALYSER
from pipelines.layers.video import Video
from tests.support.runs import make_run
from vehiclelogger.errors import FleetloopError


def started(folder, model):
    import transformers

    model.save_pretrained(folder)
    transformers.ViTImageProcessor().save_pretrained(folder)
    return ANALYSER.start(ANALYSER.with_settings({"model": folder}).settings)


def test_another_vision_transformer_plugs_in_and_sees_a_frame_a_second(tmp_path):
    from transformers import ViTConfig, ViTModel

    config = ViTConfig(hidden_size=24, num_hidden_layers=1, num_attention_heads=2, intermediate_size=24)
    run = make_run(tmp_path / "run")
    rows = list(started(tmp_path / "model", ViTModel(config))(Video.read(run, run.files("camera-front")[0])))
    assert [(row.frame, row.vector.shape) for row in rows] == [(0, (24,)), (10, (24,)), (20, (24,))]
    assert np.linalg.norm(rows[0].vector) == pytest.approx(1)


def test_a_model_of_another_kind_is_refused_in_one_line(tmp_path):
    from transformers import ResNetConfig, ResNetModel

    with pytest.raises(FleetloopError, match=r"^[^\n]*cannot embed pictures[^\n]*Choose a vision transformer"):
        started(tmp_path, ResNetModel(ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1])))
