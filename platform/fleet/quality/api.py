from uuid import UUID

from django.shortcuts import get_object_or_404
from ninja import Router, Schema
from ninja.pagination import paginate

from fleet.accounts.access import Needs, PersonRequest
from fleet.accounts.models import Role
from fleet.quality import selectors, services
from fleet.quality.findings import Finding, Severity
from fleet.runs.models import Run

router = Router(tags=["quality"])


class QualityFinding(Schema):
    kind: str
    severity: Severity
    text: str
    start_s: float | None
    end_s: float | None


class AcceptanceRule(Schema):
    enabled: bool


@router.get("runs/{uuid:run_id}/findings", response=list[QualityFinding], auth=Needs(Role.DRIVER))
@paginate
def list_findings(request: PersonRequest, run_id: UUID) -> list[Finding]:
    """What the checks at ingest found. Times are run time, and null where a finding concerns the whole run."""
    return selectors.findings_of(get_object_or_404(Run.objects.visible_to(request.user).only("pk"), pk=run_id))


@router.get("acceptance-rule", response=AcceptanceRule, auth=Needs(Role.REVIEWER))
def get_acceptance_rule(request: PersonRequest) -> AcceptanceRule:
    """Whether runs that arrive whole and clean are accepted without a person."""
    return AcceptanceRule(enabled=selectors.accepts_clean_runs())


@router.put("acceptance-rule", response=AcceptanceRule, auth=Needs(Role.ADMIN))
def set_acceptance_rule(request: PersonRequest, rule: AcceptanceRule) -> AcceptanceRule:
    """Switch that rule on or off. Runs that already wait are left to a person."""
    services.set_acceptance_rule(enabled=rule.enabled, by=request.user)
    return rule
