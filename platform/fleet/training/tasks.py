from celery import shared_task

from fleet.training import attempt, jobs, registry
from fleet.training.models import Job


@shared_task
def run_job(job_id: int) -> None:
    if job := jobs.claim(job_id):
        attempt.run(job)


@shared_task
def close_run(job_id: int) -> None:
    registry.close_abandoned_run(Job.objects.get(pk=job_id))


@shared_task
def tend_jobs() -> None:
    expired = jobs.take_back_expired()
    jobs.resend_overdue()
    jobs.follow_triggers()
    for job in expired:
        registry.close_abandoned_run(job)
