from celery import shared_task

from fleet.training import attempt, jobs, registry


@shared_task
def run_job(job_id: int) -> None:
    if job := jobs.claim(job_id):
        attempt.run(job)


@shared_task
def tend_jobs() -> None:
    expired = jobs.take_back_expired()
    jobs.resend_overdue()
    for job in expired:
        registry.close_run_if_failed(job)
    registry.follow_approvals()
