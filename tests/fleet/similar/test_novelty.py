import numpy as np

from fleet.runs.filters import RunFilter
from fleet.runs.models import Run
from fleet.similar import novelty
from fleet.similar.models import Sheet
from fleet.similar.tasks import rate_novelty_in_background
from tests.support.similar import embed, scenes
from vehiclelogger.runs.manifest import Capture


def rated():
    rate_novelty_in_background()
    return dict(Run.objects.values_list("pk", "novelty"))


def test_a_few_rare_seconds_put_a_run_first_and_accept_and_next_follows(add_run, reviewer, client):
    rare, clipped = scenes(0, 120), scenes(1, 3) * np.resize([1, -1], 100)
    rare[70:73] = clipped
    runs = odd, unknown, *usual = [add_run(2) for _ in range(4)]
    embed(odd, rare)
    embed(add_run(capture=Capture(rule="takeover", source=odd.pk)), clipped)  # Its own clip does not make it usual.
    embed(usual[0], scenes(2, 120))
    embed(usual[1], scenes(0, 120))
    scores = rated()
    assert scores[odd.pk] > 0.5 > scores[usual[0].pk] > 0.1 > scores[unknown.pk] == 0
    listed = list(RunFilter({"sort": "-novelty"}).runs(reviewer))
    assert (listed[0], listed[-1], len(listed)) == (odd, unknown, len(runs))
    client.force_login(reviewer)
    answer = client.post(
        f"{odd.get_absolute_url()}review/", {"decision": "accept-next"}, query_params={"list": "sort=-novelty"}
    )
    assert answer.url.startswith(listed[1].get_absolute_url())


def test_a_run_is_no_longer_novel_once_the_fleet_has_more_like_it(add_run):
    embed(first := add_run(), scenes(0))
    assert rated()[first.pk] == 0
    embed(add_run(), scenes(1))
    assert rated()[first.pk] > 0.1
    embed(add_run(), scenes(0))
    assert rated()[first.pk] < 0.001


def test_the_work_grows_with_the_fleet_and_not_with_its_square(add_run, monkeypatch):
    compared, run = [], add_run()
    monkeypatch.setattr(novelty, "SAMPLE_FRAMES", 10)
    monkeypatch.setattr(novelty, "FILES_A_TURN", 7)
    monkeypatch.setattr(novelty, "novelty_of", lambda vectors, others: compared.append(len(others)) or 0.1)
    for number in range(40):
        embed(run if number % 2 else add_run(), scenes(number, 2), start_s=60 * number)
        rated()
    assert not Sheet.objects.filter(rated_among__lt=32).exists()
    assert (max(compared), len(compared) < 5 * 40) == (10, True)
