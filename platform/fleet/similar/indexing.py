"""From a layer of embeddings to the rows that are searched."""

import hashlib
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from fleet.analysis.models import Analysis
from fleet.similar.codes import STORED, Vectors, encode
from fleet.similar.models import IDS_A_SHEET, Embedding, Sheet
from vehiclelogger.units import NS_PER_S

if TYPE_CHECKING:
    from pipelines.layers.files import Layer


def index_layer(*, analysis: Analysis, layer: "Layer") -> None:
    if not (rows := {row.frame: row.vector for row in layer.rows if row.vector is not None}):
        return
    vectors, origin = np.stack(list(rows.values())), layer.origin
    # The rate has no part in the space, so runs that were analysed at another still compare.
    space = hashlib.sha256(f"{origin.version} {origin.settings.get('model')} {vectors.shape[1]}".encode()).hexdigest()
    times_s = analysis.frame_times_ns(analysis.file.run.header) / NS_PER_S
    add_sheet(
        analysis=analysis,
        space=space[:16],
        times_s=times_s.take(list(rows), mode="clip"),
        vectors=vectors,
        start_s=times_s[0],
        end_s=times_s[-1],
    )


def add_sheet(
    *, analysis: Analysis, space: str, times_s: NDArray[np.float64], vectors: Vectors, start_s: float, end_s: float
) -> None:
    """The video lasts from `start_s` to `end_s`, and all times are run time. Call it in a transaction."""
    run, vectors = analysis.file.run, vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    centre, codes = encode(vectors)
    sheet = Sheet.objects.create(
        analysis=analysis,
        run=run,
        source=run.cut_from or run.pk,
        space=space,
        first_start_s=start_s,
        span_s=end_s - start_s,
        centre=centre,
        codes=codes,
    )
    lots = np.random.default_rng(sheet.pk).integers(2**31, size=len(vectors))
    columns = zip((times_s - start_s).tolist(), lots.tolist(), map(bytes, vectors.astype(STORED)), strict=True)
    Embedding.objects.bulk_create(
        Embedding(id=sheet.pk * IDS_A_SHEET + place, sheet_id=sheet.pk, offset_s=offset_s, lot=lot, vector=vector)
        for place, (offset_s, lot, vector) in enumerate(columns)
    )
