from pipelines.datasets.files import FromFolders
from pipelines.datasets.version import DatasetVersion
from pipelines.gate.clips import choose_clips
from pipelines.params import Params
from tests.support.datasets import dataset_of
from tests.support.runs import make_run
from vehiclelogger.units import NS_PER_S

RULES = Params.load().prepare


def test_of_hours_of_driving_a_bounded_part_is_chosen_and_a_rare_tag_is_in_it(tmp_path):
    run = make_run(tmp_path / "run", seconds=10)
    (listed,) = dataset_of(run, test=(0, 1000)).runs
    dataset = DatasetVersion(name="long", runs=[*[listed] * 2000, listed.model_copy(update={"tags": ("snow",)})])
    clips = choose_clips(dataset, "rad", FromFolders([run]), RULES, "test", clip_s=5, most_s=30)
    assert 30 <= sum(clip.seconds for clip in clips) < 35
    assert sum(clip.run.tags == ("snow",) for clip in clips) == 2


def test_clips_cover_a_short_split_exactly_and_fetch_only_the_video_near_them(tmp_path):
    run, fetched = make_run(tmp_path / "run", seconds=100, fps=5), set()

    def fetch(_, file):
        fetched.add(file.path)
        return run.locate(file)

    clips = choose_clips(
        dataset_of(run, train=(0, 77), test=(80, 1000)), "rad", fetch, RULES, "test", clip_s=7, most_s=600
    )
    times = sorted(picture.time_ns for clip in clips for picture in clip.pictures())
    assert times == list(range(80 * NS_PER_S, 100 * NS_PER_S, NS_PER_S // 5))
    assert [path for path in fetched if "camera" in path] == ["segments/00001/camera-front.mcap"]
