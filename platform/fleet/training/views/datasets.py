from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from fleet.accounts.access import PersonRequest, needs
from fleet.accounts.models import Role
from fleet.pages import page_of, showing_refusals
from fleet.training import datasets, downloads, jobs, selectors
from fleet.training.forms import DatasetForm
from fleet.training.models import Dataset, Version
from fleet.vehicles.models import Group, Vehicle

_OFFERED_VERSIONS = 200


@needs(Role.REVIEWER)
@require_GET
def dataset_list(request: PersonRequest) -> HttpResponse:
    return render(request, "training/datasets.html", {"page": page_of(request, selectors.listed_datasets())})


@needs(Role.REVIEWER)
@require_GET
def dataset_detail(request: PersonRequest, dataset_id: int) -> HttpResponse:
    dataset = get_object_or_404(selectors.listed_datasets(), pk=dataset_id)
    selection = dataset.selection
    context = {
        "dataset": dataset,
        "selection": selection,
        "vehicles": Vehicle.objects.filter(pk__in=selection.vehicles),
        "groups": Group.objects.filter(pk__in=selection.groups),
        "version": dataset.versions.only("dataset", "train_ns", "thinning").first(),
        "tile_url": settings.MAP_TILE_URL,
    }
    return render(request, "training/dataset.html", context)


@needs(Role.REVIEWER)
@require_GET
def dataset_runs(request: PersonRequest, dataset_id: int) -> HttpResponse:
    dataset = get_object_or_404(selectors.listed_datasets(), pk=dataset_id)
    # Counting a large dataset again would take longer than all the rest.
    count = dataset.run_count if dataset.run_count > jobs.LARGE_DATASET_RUNS else None
    page = page_of(request, selectors.contents(dataset), count=count)
    return render(request, "training/dataset_runs.html", {"dataset": dataset, "page": page})


@needs(Role.REVIEWER)
@require_GET
def dataset_versions(request: PersonRequest, dataset_id: int) -> HttpResponse:
    dataset = get_object_or_404(selectors.listed_datasets(), pk=dataset_id)
    page = page_of(request, dataset.versions.defer("params").prefetch_related("judged"))
    return render(request, "training/dataset_versions.html", {"dataset": dataset, "page": page})


@needs(Role.REVIEWER)
@require_http_methods(["GET", "POST"])
def edit(request: PersonRequest, dataset_id: int | None = None) -> HttpResponse:
    dataset = Dataset(trigger=Dataset.Trigger.MANUAL)
    if dataset_id is not None:
        dataset = get_object_or_404(Dataset, pk=dataset_id)
    form = DatasetForm(request.POST if request.method == "POST" else None, dataset)
    if form.is_valid():
        with showing_refusals(request):
            return redirect(form.save(request.user))
    return render(request, "training/dataset_form.html", {"dataset": dataset, "form": form})


@needs(Role.REVIEWER)
@require_POST
def delete(request: PersonRequest, dataset_id: int) -> HttpResponse:
    dataset = get_object_or_404(Dataset, pk=dataset_id)
    with showing_refusals(request):
        datasets.delete_dataset(dataset=dataset, by=request.user)
        messages.success(request, f"{dataset} is deleted. Its runs are still there.")
    return redirect("training:datasets")


@needs(Role.REVIEWER)
@require_GET
def version_detail(request: PersonRequest, version_id: int) -> HttpResponse:
    version = get_object_or_404(Version.objects.select_related("dataset"), pk=version_id)
    page = page_of(request, selectors.run_ids(version))
    context = {"version": version, "page": page, "held": selectors.held(version, page)}
    return render(request, "training/version.html", context)


@needs(Role.REVIEWER)
@require_GET
def version_changes(request: PersonRequest, version_id: int) -> HttpResponse:
    versions = Version.objects.select_related("dataset")
    new = get_object_or_404(versions, pk=version_id)
    others = versions.filter(dataset__rig=new.dataset.rig).exclude(pk=new.pk).defer("params")
    if (since := request.GET.get("since", "")).isdecimal():
        old = get_object_or_404(versions, pk=since[:18])
    else:
        old = others.filter(dataset=new.dataset, pk__lt=new.pk).first() or others.first() or new
    page = page_of(request, selectors.changed_run_ids(old, new))
    context = {
        "version": new,
        "old": old,
        "others": sorted({*others[:_OFFERED_VERSIONS], old}, key=lambda version: -version.pk),
        "splits": [(split, old.split_durations_ns[split], now_ns) for split, now_ns in new.split_durations_ns.items()],
        "parameters": selectors.parameter_changes(old, new),
        "page": page,
        "changes": selectors.changes(old, new, page),
    }
    return render(request, "training/version_changes.html", context)


@needs(Role.REVIEWER)
@require_GET
def history(request: PersonRequest, version_id: int) -> HttpResponseBase:
    version = get_object_or_404(Version, pk=version_id)
    with showing_refusals(request):
        return downloads.history(version)
    return redirect(version)
