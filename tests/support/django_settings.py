"""The platform's settings, cut off from the developer's own home and services."""

import os
import tempfile

import dj_database_url

_scratch = tempfile.TemporaryDirectory(prefix="fleetloop-tests-", ignore_cleanup_errors=True)
os.environ["FLEETLOOP_HOME"] = _scratch.name
for _name in list(os.environ):
    if _name.startswith(("DATABASE_URL", "REDIS_URL", "MLFLOW_TRACKING_URI", "S3_", "MAP_TILE_URL", "FLEETLOOP_URL")):
        del os.environ[_name]

from fleet.settings import *  # noqa: E402, F403
from fleet.settings import DATABASES  # noqa: E402

SECRET_KEY = "test"
if _server := os.environ.get("FLEETLOOP_TEST_DATABASE_URL"):
    DATABASES["default"] = dj_database_url.parse(_server)
else:
    # A file, because threads and live servers lock it as they do in production.
    DATABASES["default"]["TEST"] = {"NAME": f"{_scratch.name}/test.sqlite3"}
    DATABASES["default"]["NAME"] = f"{_scratch.name}/unused.sqlite3"
    DATABASES["default"]["OPTIONS"]["init_command"] = "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# Otherwise each test client would list the static files anew.
WHITENOISE_AUTOREFRESH = True

CELERY_BROKER_URL = "memory://"
CELERY_TASK_ALWAYS_EAGER = True
CELERY_TASK_EAGER_PROPAGATES = True
