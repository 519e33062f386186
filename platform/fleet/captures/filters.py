from typing import Any

from django import forms

from fleet.captures.selectors import ORDERS
from fleet.runs.models import Run


class ClipFilter(forms.Form):
    """The query of the list of clips."""

    review = forms.ChoiceField(choices=Run.Review.choices, required=False)
    rule = forms.CharField(required=False)
    vehicle = forms.UUIDField(required=False)
    sort = forms.ChoiceField(choices=[(order, order) for order in ORDERS], required=False)

    @property
    def chosen(self) -> dict[str, Any]:
        """The arguments for `selectors.clips`. A field that is empty or cannot be read is left out."""
        self.full_clean()
        return {field: value for field, value in self.cleaned_data.items() if value}
