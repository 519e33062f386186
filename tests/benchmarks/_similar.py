import json
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import httpx
import numpy as np
import psutil
from django.conf import settings
from django.core.management import call_command
from django.db import connection, transaction
from django.utils import timezone

from fleet.accounts.services import create_token
from fleet.analysis.models import Analysis
from fleet.runs.models import Drive, Run, RunFile
from fleet.similar import novelty, ranking, selectors
from fleet.similar.codes import STORED, encode
from fleet.similar.models import ANALYSER, IDS_A_SHEET, Sheet
from tests.support.people import person
from tests.support.similar import embed, unit

RUNS, MINUTES, QUERIES, CHANGES = 834, 20, 40, 5
FRAMES_A_RUN = 60 * MINUTES
# Beside the real frames' own spread. A run and a minute each have a look of their own, as with another road or light.
RUN_NOISE, MINUTE_NOISE, FRAME_NOISE = 0.3, 0.3, 0.4


def run_vectors(real, number):
    """Each minute is a real one. The noise varies in the directions in which the real frames do."""
    chance, spread = np.random.default_rng(number), (real - real.mean(axis=0)) / np.float32(len(real) ** 0.5)
    mix = sum(
        share * chance.standard_normal((*shape, len(real)), np.float32)
        for share, shape in ((RUN_NOISE, (1, 1)), (MINUTE_NOISE, (MINUTES, 1)), (FRAME_NOISE, (MINUTES, 60)))
    )
    frames = chance.integers(len(real) - 60, size=(MINUTES, 1)) + np.arange(60)
    return unit(real[frames.ravel()] + mix.reshape(FRAMES_A_RUN, -1) @ spread)


def new_run(driver=""):
    drive = Drive.objects.create(id=uuid4())
    return Run.objects.create(id=drive.pk, drive=drive, header_json={}, driver_key=driver)


def enter(run, vectors):
    """What `add_sheet` writes, in a fraction of its time."""
    files = RunFile.objects.bulk_create(RunFile(run=run, path=str(minute), size=1) for minute in range(MINUTES))
    done = {"analyser": ANALYSER, "state": "done", "wanted_at": timezone.now()}
    analyses = Analysis.objects.bulk_create(Analysis(file=file, **done) for file in files)
    sheets = [Sheet(analysis=each, run=run, source=run.pk, space="test", span_s=59.95) for each in analyses]
    for minute, sheet in enumerate(sheets):
        sheet.first_start_s, (sheet.centre, sheet.codes) = 60 * minute, encode(vectors[60 * minute :][:60])
    ids = np.repeat([sheet.pk for sheet in Sheet.objects.bulk_create(sheets)], 60)
    places, lots = np.tile(np.arange(60), MINUTES), np.random.default_rng(ids[0]).integers(2**31, size=len(ids))
    numbers = (column.tolist() for column in (ids * IDS_A_SHEET + places, ids, places, lots))
    rows = zip(*numbers, map(np.ndarray.tobytes, vectors.astype(STORED)), strict=True)
    table = "similar_embedding (id, sheet_id, offset_s, lot, vector)"
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.executemany(f"INSERT INTO {table} VALUES (%s, %s, %s, %s, %s)", rows)
            return
        with cursor.copy(f"COPY {table} FROM STDIN (FORMAT BINARY)") as copy:
            copy.set_types(["int8", "int8", "float8", "int4", "bytea"])
            for row in rows:
                copy.write_row(row)


def exact_moments(run_ids, similarities, own):
    """The same choice of moments, from a comparison with every frame."""
    best = [run for run in np.argsort(-similarities.max(axis=1)).tolist() if run != own][: selectors.MOMENTS]
    matches = (
        ranking.Match(run_ids[run], run_ids[run], 0, at_s, score)
        for run in best
        for at_s, score in enumerate(similarities[run].tolist())
    )
    return [
        (str(each.run_id), each.at_s) for each in ranking.spread(matches, selectors.MOMENTS, selectors.MOMENTS_A_RUN)
    ]


@contextmanager
def web_worker():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", "gunicorn", "fleet.wsgi", "--no-control-socket", "--threads", "8"]
        address = ["--bind", f"fd://{listener.fileno()}", "--log-level", "warning"]
        with subprocess.Popen([*command, *address], pass_fds=[listener.fileno()]) as server:
            try:
                with httpx.Client(
                    base_url=f"http://127.0.0.1:{listener.getsockname()[1]}/api/v1/", timeout=120
                ) as site:
                    site.get("openapi.json")  # The site is loaded, and its index is not.
                    yield site, psutil.Process(server.pid).children()[0]
            finally:
                server.terminate()


def main():
    Path(settings.HOME).mkdir(parents=True, exist_ok=True)
    call_command("migrate", verbosity=0)
    real, run_ids = np.load(settings.HOME.parent / "real.npy"), []
    asked = list(enumerate(np.random.default_rng(0).integers(FRAMES_A_RUN, size=QUERIES).tolist()))
    queries = np.stack([run_vectors(real, run)[at_s] for run, at_s in asked])
    similarities = np.empty((QUERIES, RUNS, FRAMES_A_RUN), np.float32)
    for number in range(RUNS):
        with transaction.atomic():
            enter(run := new_run("driver" if number % 10 == 0 else "other"), vectors := run_vectors(real, number))
        run_ids.append(run.pk)
        similarities[:, number] = queries @ vectors.T
    if connection.vendor == "postgresql":  # As it would have by itself, in time.
        connection.cursor().execute("VACUUM ANALYZE")
    tokens = {role: create_token(name="benchmark", by=person(role))[1] for role in ("reviewer", "driver")}

    with web_worker() as (site, worker):

        def ask(run_id, at_s, role="reviewer"):
            start_s, headers = time.perf_counter(), {"Authorization": f"Bearer {tokens[role]}"}
            answer = site.get(f"runs/{run_id}/similar", params={"at_s": at_s}, headers=headers).raise_for_status()
            found = [(item["run_id"], item["at_s"]) for item in answer.json()["items"]]
            return round(1000 * (time.perf_counter() - start_s)), found

        def timed(*questions):
            """Also gives the worker's CPU time for each, which a busy machine does not stretch."""
            start_s = sum(worker.cpu_times()[:2])
            times_ms, found = zip(*(ask(*question) for question in questions), strict=True)
            return times_ms, found, round(1000 * (sum(worker.cpu_times()[:2]) - start_s) / len(questions))

        before = worker.memory_info().rss
        (cold_ms,), _, cold_cpu_ms = timed((run_ids[0], 0))
        times_ms, found, cpu_ms = timed(*((run_ids[run], at_s) for run, at_s in asked))
        driver_ms, _, driver_cpu_ms = timed(*((run_ids[0], at_s, "driver") for at_s in range(0, 600, 60)))
        changed = []
        for number in range(CHANGES):
            # An hour arrives that repeats the run that is asked about, and another run is erased.
            embed(twin := new_run(), np.concatenate([run_vectors(real, run) for run in (number, RUNS, RUNS + 1)]))
            Run.objects.filter(pk=run_ids[-(RUNS // 10) * number - 1]).delete()
            (took_ms,), (moments,), took_cpu_ms = timed((run_ids[number], 7))
            assert moments[0] == (str(twin.pk), 7)
            changed.append((took_ms, took_cpu_ms))
        grown = worker.memory_info().rss - before

    exact = [exact_moments(run_ids, similarities[run], run) for run, _ in asked]
    start_s = time.process_time()
    novelty.rate_due()
    figures = {
        "frames": RUNS * FRAMES_A_RUN,
        "p95_ms": round(np.percentile(times_ms, 95)),
        "cold_ms": cold_ms,
        "after_changes_ms": max(took_ms for took_ms, _ in changed),
        "driver_ms": max(driver_ms),
        "worker_cpu_ms": {
            "warm": cpu_ms,
            "cold": cold_cpu_ms,
            "after_changes": max(cpu for _, cpu in changed),
            "driver": driver_cpu_ms,
        },
        "worker_grew_mb": round(grown / 1e6),
        "novelty_cpu_ms_a_file": round(1000 * (time.process_time() - start_s) / novelty.FILES_A_TURN, 1),
    }
    for first in (5, selectors.MOMENTS):
        shares = [len({*ours[:first]} & {*true[:first]}) / first for ours, true in zip(found, exact, strict=True)]
        figures[f"recall_at_{first}"] = round(np.mean(shares), 3)
    print(json.dumps(figures))
