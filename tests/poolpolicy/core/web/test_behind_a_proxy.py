"""What one stated HTTPS address turns on."""

import subprocess
import sys
from pathlib import Path

import pytest
import requests
from django.core.exceptions import ImproperlyConfigured

from poolpolicy.core.web.public_address import https_origin
from tests.bench.ports import reserve_port

PUBLIC = {"POOLPOLICY_URL": "https://Policy.example.org/"}


def test_djangos_deployment_check_is_clean(tmp_path):
    environment = PUBLIC | {"POOLPOLICY_HOME": str(tmp_path), "DJANGO_SETTINGS_MODULE": "poolpolicy.settings"}
    command = [sys.executable, "-m", "django", "check", "--deploy", "--fail-level=WARNING"]

    checked = subprocess.run(command, env=environment, cwd=Path(__file__).parents[4], capture_output=True, text=True)

    assert checked.returncode == 0, checked.stderr


def test_browsers_are_kept_on_https(make_server):
    server = make_server("--read-only", "--collector", f"127.0.0.1:{reserve_port()}", env=PUBLIC)
    proxy = {"Host": "policy.example.org", "X-Forwarded-Proto": "https"}

    plain = requests.get(f"{server.url}/sign-in/", allow_redirects=False)
    proxied = requests.get(f"{server.url}/sign-in/", headers=proxy, allow_redirects=False)

    assert plain.headers["Location"] == "https://policy.example.org/sign-in/"
    assert proxied.status_code == 200
    assert "max-age=31536000" in proxied.headers["Strict-Transport-Security"]
    assert "Secure" in proxied.headers["Set-Cookie"]


@pytest.mark.parametrize("text", ["http://policy.example.org", "policy.example.org", "https://example.org/policy"])
def test_an_address_that_would_not_work_stops_the_start(text):
    with pytest.raises(ImproperlyConfigured, match="HTTPS address with no path"):
        https_origin("POOLPOLICY_URL", text)
