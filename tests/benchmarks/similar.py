"""Finding similar moments among a million frames, through the API of a web worker."""

from tests.benchmarks import NotRunError, Result

LIMIT_MS = 200


def similar(scratch):
    """The 95th percentile on the slower database, against the limit.

    The vectors are not those of a million real frames: they are the embeddings of one real drive, with noise.
    """
    from tests.benchmarks.review import _measured
    from tests.support.postgres import postgres, postgres_programs

    if not postgres_programs():
        raise NotRunError("PostgreSQL is not installed")
    embed_real_frames(scratch)
    details = {"sqlite": _measured("_similar", scratch, FLEETLOOP_SECRET_KEY="benchmark")}
    with postgres() as url:
        details["postgresql"] = _measured("_similar", scratch, FLEETLOOP_SECRET_KEY="benchmark", DATABASE_URL=url)
    return Result(max(each["p95_ms"] for each in details.values()), LIMIT_MS, "ms", False, 1, details)


def embed_real_frames(scratch):
    import numpy as np

    from pipelines.analysers.similar import ANALYSER
    from pipelines.layers.video import Video
    from tests.benchmarks.training import imported

    run, analyse = imported(scratch, "train"), ANALYSER.start(ANALYSER.settings)
    rows = (row for file in run.files() if file.camera for row in analyse(Video.read(run, file)))
    np.save(scratch / "real.npy", np.stack([row.vector for row in rows]))


BENCHMARKS = {"similar": similar}
