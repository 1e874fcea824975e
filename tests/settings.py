"""Settings for tests and mypy: a throwaway home, and nothing taken from the caller's environment.

The one exception is POOLPOLICY_TEST_DATABASE_URL: a PostgreSQL server, on which the tests make a database of their own.
"""

import atexit
import os
import shutil
import tempfile
from unittest import mock

_home = tempfile.mkdtemp(prefix="poolpolicy-test-")
atexit.register(shutil.rmtree, _home, ignore_errors=True)
_postgresql = os.environ.get("POOLPOLICY_TEST_DATABASE_URL", "")

with mock.patch.dict(os.environ, {"POOLPOLICY_HOME": _home, "DATABASE_URL": _postgresql}, clear=True):
    from poolpolicy.settings import *  # noqa: F403
    from poolpolicy.settings import DATABASES, HOME

if not _postgresql:
    # A file, not memory, so that a live server's threads each get a connection and lock as they do in production.
    DATABASES["default"]["TEST"] = {"NAME": str(HOME / "test.sqlite3")}
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
CELERY_TASK_ALWAYS_EAGER = True
CELERY_TASK_EAGER_PROPAGATES = True
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True
