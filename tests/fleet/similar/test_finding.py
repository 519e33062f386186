from itertools import combinations

import numpy as np
import pytest

from fleet.analysis.models import Analysis
from fleet.lineage.erasing import erase_run
from fleet.similar import index
from fleet.similar.codes import Codes, Query, encode
from fleet.similar.models import Embedding, Sheet
from tests.support.people import Api
from tests.support.similar import embed, scenes, unit
from tests.support.waiting import wait_for
from vehiclelogger.runs.manifest import Capture


@pytest.fixture
def like(reviewer):
    def like(run, at_s, user=reviewer, **query):
        items = Api(user)("GET", f"runs/{run.pk}/similar", at_s=at_s, **query).json()["items"]
        return [(item["run_id"], item["at_s"]) for item in items]

    return like


@pytest.fixture
def seen(add_run):
    def seen(vectors, space="test", **facts):
        embed(run := add_run(len(vectors) / 60, **facts), vectors, start_s=facts.get("start_s", 0), space=space)
        return run

    return seen


def test_codes_estimate_similarity_closely_and_best_near_their_own_file():
    files = [scenes(0, 60), scenes(1, 1), np.repeat(scenes(2, 1), 5, axis=0)]
    codes, vectors = Codes.of(*map(list, zip(*map(encode, files), strict=True))), np.concatenate(files)
    assert np.abs(codes.estimate(Query.of(query := scenes(3)[0])) - vectors @ query).max() < 0.08
    assert codes.estimate(Query.of(vectors[7])).argmax() == 7
    last = codes.only(np.array([False, False, True]))
    assert last.estimate(Query.of(vectors[-1])) == pytest.approx([1] * 5, abs=0.005)


def test_the_first_moments_are_those_of_an_exact_search(seen, like):
    fleet = {str(seen(vectors).pk): vectors for vectors in (scenes(seed, 120) for seed in range(1, 11))}
    exact = sorted(((-score, run, at) for run in fleet for at, score in enumerate(fleet[run] @ scenes(0)[9])))
    assert like(seen(scenes(0)), 9, limit=3) == [(run, at_s) for _, run, at_s in exact[:3]]


def test_no_few_seconds_and_no_run_fill_the_list(seen, like):
    asked = seen(scenes(0))
    jam = seen(unit(scenes(0)[5] + 0.05 * scenes(1, 3000)))
    clip = seen(unit(scenes(0)[5] + 0.05 * scenes(1, 20)), capture=Capture(rule="takeover", source=jam.pk))
    others = {str(seen(scenes(seed)).pk) for seed in (2, 3)}
    found = like(asked, 5, limit=5)
    assert {run for run, _ in found[:3]} <= {str(jam.pk), str(clip.pk)}
    assert all(abs(first - second) >= 10 for (_, first), (_, second) in combinations(found[:3], 2))
    assert len(found) == 5
    assert {run for run, _ in found[3:]} <= others


def test_the_same_run_is_searched_on_request_but_not_beside_the_moment(seen, like):
    vectors = scenes(0, 120)
    vectors[[6, 100]] = vectors[5]
    run = seen(vectors)
    assert like(run, 5) == []
    found = like(run, 5, same_run=True)
    assert found[0] == (str(run.pk), 100)
    assert len(found) > 3
    assert min(at_s for _, at_s in found) >= 15


def test_any_moment_is_served_by_the_frame_that_stands_for_it(seen, reviewer):
    run, api = seen(scenes(0, 120)), Api(reviewer)
    Embedding.objects.filter(offset_s__range=(20, 40)).delete()  # As at a standstill.
    stand_ins = {-0.2: 0, 3.4: 3, 3.6: 4, 39: 19, 40.7: 41, 59.97: 59, 61.2: 61, 120.5: 119, 125: None, 1e300: None}
    assert {
        at_s: api("GET", f"runs/{run.pk}/similar", at_s=at_s).json()["analysed_s"] for at_s in stand_ins
    } == stand_ins
    for bad in ({"at_s": "nan"}, {"at_s": 1, "limit": 101}, {}):
        assert api("GET", f"runs/{run.pk}/similar", **bad).status_code == 422


def test_moments_follow_a_revised_timing(seen, like):
    asked, other = seen(scenes(0)), seen(scenes(0))
    Analysis.objects.filter(file__run=other).update(indexed_start_s=2.5)
    assert like(asked, 7)[0] == (str(other.pk), 9.5)


def test_a_driver_finds_their_own_runs_however_many_others_are_closer(seen, like, driver):
    asked, own = seen(scenes(0), driver="Driver"), seen(scenes(1), driver="Driver")
    others = [seen(scenes(0), driver="other") for _ in range(9)]
    assert [run for run, _ in like(asked, 5, driver, limit=1)] == [str(own.pk)]
    assert Api(driver)("GET", f"runs/{others[0].pk}/similar", at_s=5).status_code == 404


def test_another_models_vectors_are_not_compared(seen, like):
    asked, same = seen(scenes(0)), seen(scenes(1))
    seen(scenes(0, dimensions=64), space="other")
    assert {run for run, _ in like(asked, 5)} == {str(same.pk)}


def test_a_search_sees_each_arrival_and_erasure_at_once(seen, like, held):
    asked, twin = seen(scenes(0)), seen(scenes(0, 180))
    seen(scenes(1, 180))
    assert like(asked, 5)[0] == (str(twin.pk), 5)
    untouched = held.blocks("test")[2]
    erase_run(run=twin, by=None)
    later = seen(scenes(0, 180))
    assert like(asked, 5)[0] == (str(later.pk), 5)
    assert sorted(index.sheets_in(held.blocks("test"))) == sorted(Sheet.objects.values_list("pk", flat=True))
    assert any(block is untouched for block in held.blocks("test"))
    assert Embedding.objects.count() == 420


def test_an_erased_run_leaves_a_workers_memory_with_no_further_search(transactional_db, seen, held, monkeypatch):
    monkeypatch.setattr(index, "WATCH_PERIOD_S", 0.05)
    run = seen(scenes(0))
    assert held.blocks("test")
    run.delete()
    wait_for(lambda: not held.is_watching)
    assert vars(held)["_spaces"] == {}
