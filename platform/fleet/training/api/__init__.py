from ninja import Router

from fleet.training.api import datasets, jobs, models

router = Router()
for _part in (datasets, jobs, models):
    router.add_router("", _part.router)
