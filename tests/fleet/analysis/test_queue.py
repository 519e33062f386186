from datetime import timedelta

import pytest
from django.utils import timezone

from fleet.accounts.access import NotAllowedError
from fleet.analysis import selectors, tasks, working
from fleet.analysis.models import Analysis
from fleet.analysis.services import analyse_run, set_analyser
from fleet.celery import app
from fleet.lineage.clearing import clear_due
from fleet.lineage.erasing import erase_run
from fleet.runs import objects
from fleet.runs.declaring import declare_run
from fleet.search.models import Strip
from pipelines.datasets.files import run_caches
from vehiclelogger.units import NS_PER_S


def choose(automatic=False, **settings):
    set_analyser(name="bars", automatic=automatic, settings=settings, by=None)


def installed_bars():
    return next(each for each in selectors.installed() if each.name == "bars")


def analyse(run):
    analyse_run(run=run, name="bars", by=None)
    return selectors.progress_of(run, "bars")


@pytest.fixture
def sent(monkeypatch):
    """Tasks are lost, and a turn is one row."""
    monkeypatch.setattr(tasks.analyse_in_background, "apply_async", lambda **_: lost.append(1))
    monkeypatch.setattr(working, "TURN_S", 0)
    return (lost := [])


def test_nothing_is_analysed_unasked_until_an_admin_says_so(add_run, bars, reviewer):
    earlier = add_run()
    assert not Analysis.objects.exists()
    with pytest.raises(NotAllowedError):
        set_analyser(name="bars", automatic=True, settings={}, by=reviewer)
    choose(automatic=True)
    later = add_run(seconds=62, fps=1)
    assert [len(selectors.progress_of(run, "bars").done) for run in (earlier, later)] == [1, 2]
    assert app.amqp.router.route({}, tasks.analyse_in_background.name)["queue"].name == "background"


def test_other_settings_make_another_layer_and_the_first_is_kept(add_run, bars, monkeypatch):
    analyse(run := add_run())
    choose(rate_hz=1)
    assert selectors.progress_of(run, "bars").outdated == 1
    assert analyse(run).outdated == 0
    assert [row.frame for row in selectors.layer_of(Analysis.objects.get()).rows] == [0, 10, 20]
    choose()
    monkeypatch.delattr(working.Worker, "_make")
    assert (analyse(run).problems, selectors.layer_of(Analysis.objects.get()).rows[1].frame) == ([], 5)


def test_numbers_are_searched_and_follow_a_revised_timing(add_run, bars):
    analyse(run := add_run())
    key, header = Analysis.objects.get().key, run.header
    assert Strip.objects.get(name="bar_left").first_step == 0
    timing = header.timing.model_copy(update={"origin_ns": header.timing.origin_ns - 2 * NS_PER_S})
    declare_run(header=header.model_copy(update={"timing": timing}), vehicle=None)
    assert (Strip.objects.get(name="bar_left").first_step, Analysis.objects.get().key) == (8, key)


def test_a_number_that_a_new_version_drops_leaves_the_search(add_run, bars):
    analyse(run := add_run())
    bars.write_text(bars.read_text().replace('"pace"', '"tempo"').replace('"bars", 1', '"bars", 2'))
    analyse(run)
    assert set(Strip.objects.filter(file=None).values_list("name", flat=True)) == {"bar_left", "tempo"}


def test_missing_weights_and_broken_analysers_are_told_and_can_be_mended(add_run, bars):
    choose(automatic=True, model="absent")
    run = add_run(seconds=62, fps=1)
    assert (run.state, selectors.progress_of(run, "bars").problems) == ("ready", ["The weights cannot be had."])
    assert installed_bars().problem == "The weights cannot be had."
    source = bars.read_text()
    bars.write_text(source.replace("columns[0], 0,", "columns[999], 0,"))
    choose()
    assert "IndexError" in analyse(run).problems[0]
    bars.write_text("import nothing_of_the_kind")
    assert "cannot be loaded" in installed_bars().problem
    bars.write_text(source)
    assert (len(analyse(run).done), installed_bars().problem) == (2, "")


def test_work_goes_in_turns_and_outlives_lost_tasks_and_dead_workers(add_run, bars, sent):
    analyse(add_run())
    tasks.tend_analyses()
    assert len(sent) == 2
    assert working.Worker().take_a_turn()
    tasks.tend_analyses()
    assert (len(sent), working.Worker().take_a_turn()) == (2, False)
    Analysis.objects.update(leased_until=timezone.now() - timedelta(seconds=1))
    tasks.tend_analyses()
    turns = len(list(iter(working.Worker().take_a_turn, False)))
    assert (len(sent), turns) == (3, len(selectors.layer_of(Analysis.objects.get(state="done")).rows))


def test_erasing_a_run_takes_its_layers_and_stops_the_work(add_run, bars, sent):
    analyse(run := add_run(seconds=62, fps=1))
    worker, run_id = working.Worker(), run.pk
    while not Analysis.objects.filter(state="done").exists():
        worker.take_a_turn()
    assert worker.take_a_turn()
    assert len(list(objects.keys_under(f"previews/{run_id}/layers/"))) == 1
    erase_run(run=run, by=None, reason="Asked for")
    clear_due()
    assert not worker.take_a_turn()
    assert list(objects.keys_under(f"previews/{run_id}/")) == []
    assert not (run_caches() / str(run_id)).exists()
