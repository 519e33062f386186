from fleet.runs.models import Run
from tests.fleet.training.conftest import add_run  # noqa: F401
from tests.support.people import Api
from vehiclelogger.runs.manifest import Capture


def test_clips_are_reviewed_most_novel_first_on_request(add_run, reviewer, client):  # noqa: F811
    capture = Capture(rule="takeover", source=add_run().pk)
    second, first, third = clips = [add_run(capture=capture) for _ in range(3)]
    for clip, novelty in zip(clips, (0.2, 0.3, 0.1), strict=True):
        Run.objects.filter(pk=clip.pk).update(novelty=novelty)
    assert [clip["novelty"] for clip in Api(reviewer)("GET", "clips", sort="-novelty").json()["items"]] == [
        0.3,
        0.2,
        0.1,
    ]
    client.force_login(reviewer)
    assert list(client.get("/clips/?sort=-novelty").context["page"]) == [first, second, third]
    following = client.get(f"{second.get_absolute_url()}next/", {"list": "sort=-novelty"})
    assert following.url.startswith(third.get_absolute_url())
