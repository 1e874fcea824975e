"""Django and Celery settings, read from the environment."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from csp.constants import NONE, SELF
from django.http.request import split_domain_port
from environs import env

from poolpolicy.core.accounts.provider import provider_from
from poolpolicy.core.environment import read_environment
from poolpolicy.core.web.public_address import https_origin
from poolpolicy.management import home, stores

_environment = read_environment()

DEMO: bool = _environment.demo
READ_ONLY: bool = _environment.read_only
COLLECTORS = _environment.collector
POLL_SECONDS = _environment.poll_seconds
DAEMON_TIMEOUT_SECONDS = _environment.daemon_timeout_seconds
REMEMBER_PILOTS_SECONDS = 3600 * _environment.remember_pilots_hours
SITE_ATTRIBUTES = _environment.site_attributes
OWN_SCHEDDS = _environment.own_schedds
SYNC_SECONDS = _environment.sync_seconds
PUBLIC_URL = "" if DEMO else https_origin("POOLPOLICY_URL", env.str("POOLPOLICY_URL", ""))
OIDC_PROVIDER = None if DEMO else provider_from(os.environ)
# The demo stays embedded, so that sample data cannot reach a real database or broker.
_postgresql = None if DEMO else stores.postgresql_settings(env.str("DATABASE_URL", ""))
_redis = None if DEMO else stores.redis_address(env.str("REDIS_URL", ""))

# The home is opened after every setting is checked, so that a bad one leaves nothing behind.
HOME: Path = home.open_home(demo=DEMO)
SECRET_KEY = os.environ.get("SECRET_KEY") or home.secret_key(HOME)
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", *_environment.allowed_hosts]
if PUBLIC_URL:
    SECURE_SSL_HOST = urlsplit(PUBLIC_URL).netloc
    ALLOWED_HOSTS.append(split_domain_port(SECURE_SSL_HOST)[0])
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_HSTS_SECONDS = 365 * 86400
    SECURE_HSTS_INCLUDE_SUBDOMAINS = True
    # Joining the browsers' preload list is nearly irreversible, and for the domain's owner to decide.
    SILENCED_SYSTEM_CHECKS = ["security.W021"]
DATA_UPLOAD_MAX_MEMORY_SIZE = 8 * 1024 * 1024
# The list of sites sends two fields for each site.
DATA_UPLOAD_MAX_NUMBER_FIELDS = 20_000
ROOT_URLCONF = "poolpolicy.urls"
TIME_ZONE = "UTC"
USE_I18N = False
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "poolpolicy",
    "poolpolicy.core.web",
    "poolpolicy.core.audit",
    "poolpolicy.core.accounts",
    "poolpolicy.core.pool",
    "poolpolicy.core.publishing",
    "poolpolicy.core.findings",
    "sites.apps.SitesConfig",
    "jobs",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
]

MIDDLEWARE = [
    "poolpolicy.core.audit.request_id.request_id_middleware",
    "poolpolicy.core.web.views.health_middleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "poolpolicy.core.web.limits.limits_middleware",
    "poolpolicy.core.web.dates.zone_middleware",
    "poolpolicy.warming.pinning_middleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "poolpolicy.core.accounts.middleware.SignInRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "poolpolicy.core.web.outages.OutageMiddleware",
]

# A wheel carries templates/ and static/ inside the package; a checkout keeps them beside it.
_package = Path(__file__).resolve().parent
_assets = _package if (_package / "templates").is_dir() else _package.parent

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["poolpolicy.core.web.templatetags.display", "sites.views.refusal_tags"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "poolpolicy.core.web.context.product",
                "poolpolicy.core.pool.context.pool_status",
            ],
        },
    }
]

STATIC_URL = "/static/"
STATICFILES_DIRS = [_assets / "static"]
WHITENOISE_USE_FINDERS = True

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [SELF],
        "img-src": [SELF, "data:"],
        "object-src": [NONE],
        "base-uri": [NONE],
        "form-action": [SELF],
        "frame-ancestors": [NONE],
    }
}

AUTH_USER_MODEL = "accounts.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.UserAttributeSimilarityValidator"},
]
CSRF_FAILURE_VIEW = "poolpolicy.core.accounts.middleware.stale_form"
LOGIN_URL = "sign-in"
LOGIN_REDIRECT_URL = "/"
LOGOUT_REDIRECT_URL = "sign-in"
SESSION_ENGINE = "poolpolicy.core.accounts.sessions"
# Cookies ignore ports, so under one name the demo would sign you out of a real server on the same machine.
SESSION_COOKIE_NAME = "poolpolicy_demo_session" if DEMO else "poolpolicy_session"

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "poolpolicy.core.accounts.authentication.BearerAuthentication",
        "poolpolicy.core.accounts.authentication.RoleSessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["poolpolicy.core.web.limits.JSONObjectParser"],
    "DEFAULT_PAGINATION_CLASS": "poolpolicy.core.web.api.Pagination",
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "poolpolicy.core.web.api.handle_exception",
    "TEST_REQUEST_DEFAULT_FORMAT": "json",
}

SPECTACULAR_SETTINGS = {
    "TITLE": "PoolPolicy",
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "COMPONENT_SPLIT_REQUEST": True,
    "ENUM_NAME_OVERRIDES": {
        "NodeState": "sites.nodes.rollout.NodeState",
        "FindingState": "poolpolicy.core.findings.models.Finding.State",
        "WindowState": "sites.models.window.Window.State",
    },
    "POSTPROCESSING_HOOKS": ["drf_spectacular.hooks.postprocess_schema_enums", "poolpolicy.api_reference.complete"],
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_PERMISSIONS": ["rest_framework.permissions.IsAuthenticated"],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
}

# How long a write waits for the lock.
LOCK_SECONDS = 20
_sqlite: dict[str, Any] = {
    "ENGINE": "django.db.backends.sqlite3",
    "NAME": HOME / home.DATABASE,
    "OPTIONS": {"init_command": "PRAGMA journal_mode=WAL", "transaction_mode": "IMMEDIATE", "timeout": LOCK_SECONDS},
}
DATABASES = {"default": _postgresql or _sqlite}

if _redis:
    CELERY_BROKER_URL = _redis
    CELERY_BROKER_TRANSPORT = "poolpolicy.management.redis_broker:Transport"
    CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, Any] = {
        "socket_timeout": 5,
        "socket_connect_timeout": 5,
        "socket_keepalive": True,
    }
else:
    CELERY_BROKER_URL = "filesystem://localhost"  # The host is unused, but kombu warns without one.
    CELERY_BROKER_TRANSPORT = "poolpolicy.management.broker:Transport"
    CELERY_BROKER_TRANSPORT_OPTIONS = {
        "data_folder_in": str(HOME / home.QUEUE),
        "polling_interval": 0.1,
    }
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django.request": {"level": "ERROR"}},
}
