"""Analysing on the background worker, in turns of a few seconds, so that an import or an overlay never waits long.

A file takes many turns. Between them its work stays in this process, and the lease keeps other workers off it.
"""

import logging
import time
from collections.abc import Generator

from django.db import transaction

from fleet.analysis.indexing import changes_in, index_numbers
from fleet.analysis.installed import configured_for, with_bundle
from fleet.analysis.models import AnalyserChoice, Analysis
from fleet.analysis.selectors import LAYER_TYPE, layer_key, layer_of, video_of
from fleet.analysis.signals import layer_written
from fleet.analysis.tasks import QUEUE
from fleet.analysis.tracks import seams_of
from fleet.faults import explain
from fleet.review.stored import StoredRun
from fleet.runs import objects
from fleet.runs.filework import MAX_ATTEMPTS
from fleet.runs.models import Run
from pipelines.analysers import Analyse, Configured
from pipelines.layers.files import Layer
from vehiclelogger.errors import FleetloopError

TURN_S = 4
# Indexing reads all of a run's numbers, so it is not done after each file of a long one.
_FILES_AN_INDEXING = 10

logger = logging.getLogger(__name__)


class Worker:
    def __init__(self) -> None:
        self._current: tuple[Analysis, Generator[None]] | None = None
        self._started: dict[str, tuple[object, Analyse]] = {}

    def take_a_turn(self) -> bool:
        """Says whether there is more to do."""
        current, self._current = self._current, None
        if current is None and (analysis := QUEUE.lease()):
            current = analysis, self._attempt(analysis)
        if current and QUEUE.renew(current[0]):
            deadline = time.monotonic() + TURN_S
            if any(time.monotonic() >= deadline for _ in current[1]):
                self._current = current
                return True
        if QUEUE.unleased().exists():
            return True
        self._started.clear()  # Models are large.
        return False

    def _attempt(self, analysis: Analysis) -> Generator[None]:
        try:
            if analysis.is_hopeless:
                raise FleetloopError(f"Analysing failed {MAX_ATTEMPTS} times. The background worker's log says why.")
            chosen = configured_for(analysis.file.run, analysis.analyser)
            analysis.key = chosen.key(analysis.file.run.header)
            layer = (
                layer_of(analysis) if objects.exists(layer_key(analysis)) else (yield from self._make(analysis, chosen))
            )
            _finish(analysis, layer)
        except FleetloopError as error:
            QUEUE.update(analysis, state=Analysis.State.FAILED, problem=str(error))
        except Exception as error:  # An analyser is the user's code, and may raise anything.
            if explain(error):
                raise  # A service is down. The file comes round again when its lease ends.
            logger.exception("%s of run %s failed.", analysis, analysis.file.run_id)
            problem = f"The analyser raised {type(error).__name__}. The background worker's log says where."
            QUEUE.update(analysis, state=Analysis.State.FAILED, problem=problem)
        _index_if_due(analysis)

    def _make(self, analysis: Analysis, chosen: Configured) -> Generator[None, None, Layer]:
        analyse = self._start(chosen)
        video, rows = video_of(StoredRun(analysis.file.run), analysis.file, chosen.analyser.signals), []
        for row in analyse(video):
            rows += [row] if row else []
            yield
        layer = Layer.of(chosen, video, rows)
        objects.put(layer_key(analysis), layer.to_bytes(), LAYER_TYPE)
        return layer

    def _start(self, chosen: Configured) -> Analyse:
        analyser, identity = chosen.analyser, (chosen.analyser, chosen.identity)
        if analyser.name not in self._started or self._started[analyser.name][0] != identity:
            self._started.pop(analyser.name, None)
            try:
                self._started[analyser.name] = identity, analyser.start(with_bundle(analyser, chosen.settings))
            except FleetloopError as error:
                # Each of its other files would meet the same, perhaps after a long wait for a download.
                QUEUE.unleased().filter(analyser=analyser.name).update(state=Analysis.State.FAILED, problem=str(error))
                AnalyserChoice.objects.update_or_create(name=analyser.name, defaults={"problem": str(error)})
                raise
            AnalyserChoice.objects.filter(name=analyser.name).update(problem="")
        return self._started[analyser.name][1]


WORKER = Worker()


@transaction.atomic
def _finish(analysis: Analysis, layer: Layer) -> None:
    # The run is locked before its rows, as everywhere. It may have been erased meanwhile.
    Run.objects.select_for_update().only("pk").filter(pk=analysis.file.run_id).first()
    summary = {"numbers": changes_in(layer.rows), "seams": seams_of(layer.rows)}
    if QUEUE.update(analysis, state=Analysis.State.DONE, key=analysis.key, **summary):
        layer_written.send(Analysis, analysis=analysis, layer=layer)


@transaction.atomic
def _index_if_due(analysis: Analysis) -> None:
    run = Run.objects.select_for_update().filter(pk=analysis.file.run_id).first()
    rows = Analysis.objects.filter(file__run=analysis.file.run_id, analyser=analysis.analyser)
    new = rows.filter(state=Analysis.State.DONE, indexed_start_s=None).count()
    if run and new and (new >= _FILES_AN_INDEXING or not rows.filter(state=Analysis.State.WAITING).exists()):
        try:
            index_numbers(run=run, name=analysis.analyser)
        except FleetloopError as error:
            rows.filter(pk=analysis.pk).update(problem=str(error))
