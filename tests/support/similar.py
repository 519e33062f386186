"""Embeddings that are entered as if the analyser had made them."""

import numpy as np
from django.utils import timezone

from fleet.analysis.models import Analysis
from fleet.runs.models import RunFile
from fleet.similar.indexing import add_sheet
from fleet.similar.models import ANALYSER


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def scenes(seed, count=60, dimensions=100):
    """Each is alike to every other, as road scenes are, with a similarity of about 0.7."""
    return unit(np.random.default_rng(seed).normal(1.5, 1, (count, dimensions)))


def embed(run, vectors, *, start_s=0, space="test"):
    """One a second, in files of a minute."""
    for first in range(0, len(vectors), 60):
        own, from_s = vectors[first : first + 60], start_s + first
        path = f"segments/{from_s // 60:05d}/camera-front.mcap"
        file, _ = RunFile.objects.get_or_create(run=run, path=path, defaults={"size": 1})
        analysis = Analysis.objects.create(file=file, analyser=ANALYSER, state="done", wanted_at=timezone.now())
        times = {"times_s": from_s + np.arange(len(own)), "start_s": from_s, "end_s": from_s + len(own) - 0.05}
        add_sheet(analysis=analysis, space=space, vectors=own, **times)
