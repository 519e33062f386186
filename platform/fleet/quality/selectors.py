"""Reading what the checks found."""

from fleet.quality.findings import Finding
from fleet.quality.models import AcceptanceRule, Report
from fleet.runs.models import Run


def findings_of(run: Run) -> list[Finding]:
    """Those of the whole run first, then the others in order of time."""
    stored = Report.objects.filter(run=run).values_list("findings", flat=True).first()
    return [Finding(**finding) for finding in stored or ()]


def accepts_clean_runs() -> bool:
    return AcceptanceRule.objects.filter(enabled=True).exists()
