"""What the pages post. The services judge the values."""

from collections.abc import Mapping
from typing import Any

from django import forms

from fleet.training.models import TrainedModel
from fleet.vehicles.models import Group
from vehiclelogger.errors import FleetloopError


class _Form(forms.Form):
    @classmethod
    def read(cls, data: Mapping[str, Any]) -> dict[str, Any]:
        form = cls(data)
        for name, errors in form.errors.items():
            raise FleetloopError(f"{form[name].label}: {errors[0]}")
        return form.cleaned_data


class PlanForm(_Form):
    canary_groups = forms.ModelMultipleChoiceField(Group.objects.all(), required=False)
    automatic = forms.BooleanField(required=False)
    distance_km = forms.FloatField(label="Distance")
    tolerance_percent = forms.FloatField(label="Tolerance")
    latency_ms = forms.FloatField(label="Latency")


class StartForm(_Form):
    groups = forms.ModelMultipleChoiceField(Group.objects.all(), required=False)
    at_once = forms.BooleanField(required=False)


class PinForm(_Form):
    model = forms.ModelChoiceField(TrainedModel.objects.all(), required=False)


class PreloadForm(_Form):
    models = forms.ModelMultipleChoiceField(TrainedModel.objects.all(), required=False)
