"""Django's and Celery's settings. All that an operator can choose comes from the environment: see docs/platform.md."""

import os
import re
from pathlib import Path
from urllib.parse import quote

import dj_database_url

from fleet.home import PlatformHome
from fleet.rollouts.mail import MailServer
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.manifest import MAX_FILES

_PACKAGE = Path(__file__).parent
_home = PlatformHome.from_environment()

HOME = _home.root
MLFLOW_TRACKING_URI = os.environ.get("MLFLOW_TRACKING_URI", "")
MAP_TILE_URL = os.environ.get("MAP_TILE_URL", "")
MAP_ATTRIBUTION = os.environ.get("MAP_ATTRIBUTION", "")

SECRET_KEY = os.environ.get("FLEETLOOP_SECRET_KEY", "")
ALLOWED_HOSTS = ["127.0.0.1", "localhost"]
PUBLIC_URL = os.environ.get("FLEETLOOP_URL", "").rstrip("/")
if PUBLIC_URL:
    if not (_public := re.fullmatch(r"https://([^/@?#]+?)(:[0-9]+)?", PUBLIC_URL)):
        raise FleetloopError("FLEETLOOP_URL must be an HTTPS address with no path, such as https://fleet.example.org.")
    ALLOWED_HOSTS.append(_public[1])
    # The web server listens on loopback alone, so this header can only come from the proxy or from this machine.
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
ROOT_URLCONF = "fleet.urls"

INSTALLED_APPS = [
    "fleet.accounts",
    "fleet.vehicles",
    "fleet.runs",
    "fleet.imports",
    "fleet.quality",
    "fleet.search",
    "fleet.review",
    "fleet.analysis",
    "fleet.depth",
    "fleet.similar",
    "fleet.captures",
    "fleet.training",
    "fleet.rollouts",
    "fleet.lineage",
    "fleet.overview",
    "fleet.stack",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "fleet.middleware.content_security_policy",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "fleet.middleware.EveryPageHasARule",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_PACKAGE / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

STATIC_URL = "/static/"
STATICFILES_DIRS = [_PACKAGE / "static"]
WHITENOISE_USE_FINDERS = True

try:
    _database = dj_database_url.parse(os.environ.get("DATABASE_URL") or f"sqlite:///{quote(str(_home.database))}")
except ValueError:
    raise FleetloopError("DATABASE_URL cannot be read. Write it as postgres://USER:PASSWORD@HOST/NAME.") from None
if _database["ENGINE"] == "django.db.backends.sqlite3":
    # A deferred transaction that turns into a write fails at once when another writes; an immediate one waits.
    _database["OPTIONS"] = {
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
    }
else:
    # A new connection, or compiling a query, takes longer than most pages do.
    _database["CONN_MAX_AGE"], _database["CONN_HEALTH_CHECKS"] = 60, True
    _database.setdefault("OPTIONS", {}).setdefault("options", "-c jit=off")
DATABASES = {"default": _database}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

AUTH_USER_MODEL = "accounts.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = "accounts:login"
LOGIN_REDIRECT_URL = "/"
LOGOUT_REDIRECT_URL = LOGIN_URL
# Browsers share cookies between the ports of one host, so Django's usual names would clash with other local sites.
SESSION_COOKIE_NAME = "fleetloop_session"
CSRF_COOKIE_NAME = "fleetloop_csrf"

NINJA_PAGINATION_MAX_LIMIT = 1000

_mail = MailServer.from_url(os.environ.get("SMTP_URL", ""))
EMAIL_HOST, EMAIL_PORT, EMAIL_HOST_USER, EMAIL_HOST_PASSWORD = _mail.host, _mail.port, _mail.user, _mail.password
EMAIL_USE_SSL, EMAIL_USE_TLS, EMAIL_TIMEOUT = _mail.tls, _mail.starttls, 10
DEFAULT_FROM_EMAIL = os.environ.get("SMTP_FROM") or f"fleetloop@{ALLOWED_HOSTS[-1]}"

LANGUAGE_CODE = "en-gb"
TIME_ZONE = "UTC"

# The largest request is a run's header, which spends about 300 bytes on a file.
DATA_UPLOAD_MAX_MEMORY_SIZE = MAX_FILES * 1024

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
}

CELERY_BROKER_URL = os.environ.get("REDIS_URL", "")
# The database holds the truth and the scheduler re-queues from it. So a task is acknowledged as it starts, and the
# broker never hands a long job to a second worker. The timeout covers a task that waits behind such a job.
CELERY_BROKER_TRANSPORT_OPTIONS = {"visibility_timeout": 24 * 3600}
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_TASK_ROUTES = {
    "fleet.training.tasks.run_job": {"queue": "train"},
    "fleet.*.tasks.*_in_background": {"queue": "background"},
}
CELERY_BEAT_SCHEDULE = {
    task: {"task": task, "schedule": period_s, "options": {"expires": period_s}}
    for task, period_s in {
        "fleet.runs.tasks.requeue_ingest": 10,
        "fleet.review.tasks.tend_predictions": 10,
        "fleet.analysis.tasks.tend_analyses": 10,
        "fleet.similar.tasks.rate_novelty_in_background": 30,
        "fleet.imports.tasks.tend_imports": 30,
        "fleet.training.tasks.tend_jobs": 10,
        "fleet.lineage.tasks.clear_erased": 30,
        "fleet.rollouts.tasks.judge_rollouts": 5,
        "fleet.rollouts.tasks.tell_mlflow": 10,
        "fleet.rollouts.tasks.send_notices": 60,
        "fleet.rollouts.tasks.renew_root": 600,
    }.items()
}
