"""The entry point for web servers."""

import os

from django.core.signals import request_started
from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "poolpolicy.settings")
application = get_wsgi_application()

from poolpolicy.warming import start_warming  # noqa: E402  (it imports models)

request_started.connect(start_warming)
