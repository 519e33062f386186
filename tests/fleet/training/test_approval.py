import pytest
from django.db import connection

from fleet.accounts import audit
from fleet.training import services
from fleet.training.models import Dataset, TrainedModel
from fleet.training.signals import model_approved, model_rejected
from vehiclelogger.errors import FleetloopError


def test_approval_records_who_when_and_why_and_puts_the_model_in_service(add_model, approver):
    services.approve_model(model=add_model(), by=approver, reason="Smooth in bends")
    model = TrainedModel.objects.get()
    assert (model.decision, model.decided_by, model.reason) == ("approved", approver, "Smooth in bends")
    assert model.decided_at > model.created_at
    assert model.in_service


@pytest.mark.parametrize("decide", [services.approve_model, services.reject_model])
def test_deciding_needs_the_permission(decide, add_model, viewer):
    with pytest.raises(FleetloopError, match="viewer may not"):
        decide(model=add_model(), by=viewer)
    assert TrainedModel.objects.get().decision == "undecided"


def test_a_model_that_failed_the_gate_can_be_rejected_but_not_approved(add_model, approver):
    model = add_model(passed=False)
    with pytest.raises(FleetloopError, match="failed the gate"):
        services.approve_model(model=model, by=approver)
    services.reject_model(model=model, by=approver, reason="Weaves")
    assert (model.decision, model.decided_by, model.reason, model.in_service) == ("rejected", approver, "Weaves", False)


def test_of_two_people_who_loaded_the_page_the_first_decides(add_model, approver):
    mine, theirs = add_model(), TrainedModel.objects.get()
    services.reject_model(model=theirs, by=approver)
    with pytest.raises(FleetloopError, match="already rejected"):
        services.approve_model(model=mine, by=approver)
    assert Dataset.objects.get().model_in_service is None


@pytest.mark.parametrize(
    ("decide", "signal", "decision"),
    [(services.approve_model, model_approved, "approved"), (services.reject_model, model_rejected, "rejected")],
)
def test_a_person_confirms_or_rejects_what_a_policy_approved_and_a_policy_overrules_nobody(
    add_model, approver, decide, signal, decision
):
    services.approve_model(model=(model := add_model()), by=None, reason="The policy")
    assert (model.decision, model.approved_by_policy, model.awaits_person) == ("approved", True, True)

    heard = []

    def hear(by, **kwargs):
        heard.append(by)

    signal.connect(hear)
    try:
        decide(model=model, by=approver)
    finally:
        signal.disconnect(hear)
    assert heard == [model.decided_by] == [approver]
    assert (model.decision, model.approved_by_policy) == (decision, False)
    assert [entry.action for entry in audit.history(model)] == [decision, "approved for shadow mode"]
    with pytest.raises(FleetloopError, match=f"already {decision}"):
        services.approve_model(model=model, by=None)


def test_a_receiver_that_fails_undoes_the_approval(add_model, approver):
    def refuse(model, by, **kwargs):
        raise FleetloopError(f"{by} {model.decision} {connection.in_atomic_block}")

    model_approved.connect(refuse)
    try:
        with pytest.raises(FleetloopError, match="approver approved True"):
            services.approve_model(model=add_model(), by=approver)
    finally:
        model_approved.disconnect(refuse)
    assert (TrainedModel.objects.get().decision, Dataset.objects.get().model_in_service) == ("undecided", None)
