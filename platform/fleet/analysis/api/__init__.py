"""Analysers, their layers, and labels. Times are seconds of run time, and boxes are in the camera's pixels."""

from ninja import Router

from fleet.analysis.api import analysing, labelling

router = Router(tags=["analysis"])
for _part in (analysing, labelling):
    router.add_router("", _part.router)
