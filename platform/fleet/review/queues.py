"""Which run a reviewer sees after this one."""

from uuid import UUID

from django.db.models import Q, QuerySet
from django.http import QueryDict
from django.urls import reverse
from django.utils.http import urlencode

from fleet.accounts.models import User
from fleet.captures.filters import ClipFilter
from fleet.captures.selectors import clips
from fleet.runs.filters import RunFilter
from fleet.runs.models import Run


class Queue:
    """The list that a reviewer came from, named by its query string. Clips are a queue of their own."""

    def __init__(self, run: Run, user: User, query: str) -> None:
        self._run, self._user, self._query = run, user, query

    @property
    def url(self) -> str:
        url = reverse("captures:queue" if self._run.capture_rule else "runs:list")
        return f"{url}?{QueryDict(self._query).urlencode()}" if self._query else url

    @property
    def suffix(self) -> str:
        """Keeps a link to a run within this queue."""
        return f"?{urlencode({'list': self._query})}" if self._query else ""

    def next_id(self) -> UUID | None:
        """The one after this run, or from the top once there is none. Ask before the decision takes this run away."""
        ids = self._runs().values_list("pk", flat=True).iterator()
        first = None
        for run_id in ids:
            if run_id == self._run.pk:
                return next(ids, first)
            first = first or run_id
        return first

    def _runs(self) -> QuerySet[Run]:
        """Those that await review, unless the list is of another state."""
        asked = QueryDict(self._query)
        if self._run.capture_rule:
            runs = clips(self._user, **ClipFilter(asked).chosen)
        else:
            runs = RunFilter(asked).runs(self._user)
        return runs if asked.get("review") else runs.filter(Q(review=Run.Review.PENDING) | Q(pk=self._run.pk))
