import time

from fleet.training.progress import ProgressReader
from pipelines.outputs import PROGRESS, Progress


def test_a_half_written_line_waits_for_its_end(tmp_path):
    reader, line = (
        ProgressReader(tmp_path / PROGRESS, {}),
        Progress(stage="train", done=1, total=4, metrics={"loss": 2}),
    )
    assert reader.read() == []
    (tmp_path / PROGRESS).write_text(line.model_dump_json()[:20])
    assert reader.read() == []
    (tmp_path / PROGRESS).write_text(line.model_dump_json() + "\n")
    assert (reader.read(), reader.read(), reader.curve) == ([line], [], {"loss": [(1, 2)]})


def test_a_resumed_training_replaces_only_the_steps_that_it_repeats(tmp_path):
    reader = ProgressReader(tmp_path / PROGRESS, {"loss": [(1, 9), (2, 8), (3, 7)]})
    Progress(stage="train", done=2, total=4, metrics={"loss": 6}).append_to(tmp_path)
    reader.read()
    assert reader.curve == {"loss": [(1, 9), (2, 6)]}


def test_time_left_follows_the_pace_of_the_stage_even_when_it_resumes(tmp_path, monkeypatch):
    reader, estimates = ProgressReader(tmp_path / PROGRESS, {}), []
    for now_s, stage, done, total in [
        (0, "train", 0, 1),
        (9, "train", 50, 100),
        (29, "train", 60, 100),
        (99, "export", 0, 1),
    ]:
        monkeypatch.setattr(time, "monotonic", lambda now_s=now_s: now_s)
        Progress(stage=stage, done=done, total=total).append_to(tmp_path)
        reader.read()
        estimates.append(reader.seconds_left)
    assert estimates == [None, None, 80, None]
