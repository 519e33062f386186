"""The log of every decision. Services write to it in the transaction that makes the change."""

from django.db.models import Model, QuerySet

from fleet.accounts.models import AuditEntry, User


def record(by: User | None, action: str, *subjects: Model, detail: str = "") -> None:
    """`action` reads before a subject's name, as "accepted" or "excluded a range of" do."""
    AuditEntry.objects.bulk_create(
        AuditEntry(
            by=by,
            action=action,
            subject_type=_type(subject),
            subject_id=str(subject.pk),
            subject=str(subject),
            url=getattr(subject, "get_absolute_url", str)(),
            detail=detail,
        )
        for subject in subjects
    )


def history(subject: Model) -> QuerySet[AuditEntry]:
    return AuditEntry.objects.filter(subject_type=_type(subject), subject_id=str(subject.pk)).select_related("by")


def entries(*, person: str = "", subject_type: str = "") -> QuerySet[AuditEntry]:
    found = AuditEntry.objects.select_related("by")
    found = found.filter(by__username__iexact=person) if person else found
    return found.filter(subject_type=subject_type) if subject_type else found


def _type(subject: Model) -> str:
    return str(subject._meta.verbose_name)
