"""The form that makes or changes a dataset. The services check what it gathers."""

from typing import Any

from django import forms
from django.db import transaction
from django.http import QueryDict

from fleet.accounts.models import User
from fleet.review.models import Annotation
from fleet.training import datasets, triggers
from fleet.training.models import Dataset
from fleet.training.parameters import by_key
from fleet.training.selection import Selection
from fleet.vehicles.models import Group, Vehicle
from pipelines.recipes import recipe_names

_OFFERED_TAGS = 300


def _ticks() -> forms.MultipleChoiceField:
    return forms.MultipleChoiceField(required=False, widget=forms.CheckboxSelectMultiple)


def _day() -> forms.DateField:
    return forms.DateField(required=False, widget=forms.DateInput(attrs={"type": "date"}, format="%Y-%m-%d"))


class DatasetForm(forms.Form):
    name = forms.CharField(max_length=datasets.MAX_NAME_LENGTH)
    rig = forms.ChoiceField()
    vehicles, groups, with_tags, without_tags = _ticks(), _ticks(), _ticks(), _ticks()
    since, until = _day(), _day()
    recipe = forms.ChoiceField()
    overrides = forms.CharField(required=False, widget=forms.Textarea({"rows": 4, "placeholder": "train.epochs=10"}))
    hold_out = forms.ChoiceField(choices=Dataset.HoldOut)
    thin_above = forms.FloatField(required=False, widget=forms.NumberInput({"placeholder": "Off", "step": "any"}))
    trigger = forms.ChoiceField(choices=Dataset.Trigger, widget=forms.RadioSelect)
    trigger_minutes = forms.FloatField(required=False)
    schedule_days = _ticks()
    schedule_time = forms.TimeField(widget=forms.TimeInput(attrs={"type": "time"}, format="%H:%M"))

    def __init__(self, data: QueryDict | None, dataset: Dataset) -> None:
        """`dataset` is not saved yet if it is to be made."""
        selection = dataset.selection
        own = [override for key, override in by_key(dataset.overrides).items() if key != "recipe"]
        initial = {name: getattr(dataset, name, None) for name in self.base_fields} | selection.model_dump(mode="json")
        initial["thin_above"] = dataset.thin_above if dataset.is_thinned else None
        super().__init__(data, initial=initial | {"overrides": "\n".join(own)})
        self.dataset = dataset
        used = Annotation.objects.filter(kind=Annotation.Kind.TAG).order_by("text").values_list("text", flat=True)
        tags = sorted({*used.distinct()[:_OFFERED_TAGS], *selection.with_tags, *selection.without_tags})
        choices: dict[str, Any] = {
            "rig": Dataset.objects.filter(is_default=True).values_list("rig", "rig_label"),
            "vehicles": Vehicle.objects.values_list("pk", "name"),
            "groups": Group.objects.values_list("pk", "name"),
            "with_tags": zip(tags, tags, strict=True),
            "without_tags": zip(tags, tags, strict=True),
            "recipe": ((name, name) for name in sorted({*recipe_names(), dataset.recipe})),
            "schedule_days": ((day, name[:3]) for day, name in enumerate(triggers.WEEKDAYS)),
        }
        for name, pairs in choices.items():
            if isinstance(field := self.fields[name], forms.ChoiceField):
                field.choices = list(pairs)
        self.fields["trigger_minutes"].widget.attrs["placeholder"] = f"{triggers.platform_minutes():g}"
        if dataset.pk:
            del self.fields["name"], self.fields["rig"]

    @transaction.atomic
    def save(self, by: User) -> Dataset:
        given, dataset = self.cleaned_data, self.dataset
        if not dataset.pk:
            dataset = datasets.create_dataset(name=given["name"], rig=given["rig"], by=by)
        recipe = [] if given["recipe"] == Dataset().recipe else [f"recipe={given['recipe']}"]
        datasets.configure_dataset(
            dataset=dataset,
            by=by,
            selection=Selection(**{name: given[name] for name in Selection.model_fields}),
            overrides=[*recipe, *filter(None, map(str.strip, given["overrides"].splitlines()))],
            hold_out=given["hold_out"],
            thin_above=1 if given["thin_above"] is None else given["thin_above"],
            trigger=given["trigger"],
            trigger_minutes=datasets.DEFAULT_TRIGGER if (minutes := given["trigger_minutes"]) is None else minutes,
            schedule_days=[int(day) for day in given["schedule_days"]],
            schedule_time=given["schedule_time"],
        )
        return dataset
