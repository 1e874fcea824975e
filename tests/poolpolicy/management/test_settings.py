"""Each setting means what it says, or is refused by name."""

import os
from unittest import mock

import pytest

from poolpolicy.core.environment import SettingError, read_environment
from poolpolicy.management.stores import postgresql_settings, redis_address


def read(**settings):
    with mock.patch.dict(os.environ, {f"POOLPOLICY_{name}": text for name, text in settings.items()}, clear=True):
        return read_environment()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *(("REMEMBER_PILOTS_HOURS", text) for text in ("3d", "nan", "inf", "-1", "1,5", "1e99")),
        *(("POLL_SECONDS", text) for text in ("0", "1m", "nan")),
        ("DAEMON_TIMEOUT_SECONDS", "-20"),
        *(("QOS_ATTRIBUTE", text) for text in ("a-b", "a b", "True", "a\nb", "größe", "maxruntime")),
        ("RUNTIME_ATTRIBUTE", "+MaxRuntime"),
        ("HIGH_PRIORITY_ATTRIBUTE", "TARGET.High"),
        *(("SITE_ATTRIBUTES", text) for text in ("GLIDEIN_Site,a-b", ",", "$(X)", "undefined")),
        *(("COLLECTOR", text) for text in ("http://127.0.0.1", "127.0.0.1:99999")),
        *(("ALLOWED_HOSTS", text) for text in ("https://example.org", "example.org:443")),
        ("DEMO", "maybe"),
        ("READONLY", "true"),
        ("COLLECTORS", "127.0.0.1"),
    ],
)
def test_a_bad_setting_is_named_in_one_line(name, text):
    with pytest.raises(SettingError, match=rf"\A[^\n]*POOLPOLICY_{name}\b[^\n]*\Z"):
        read(**{name: text})


def test_good_settings_are_taken_and_empty_ones_mean_the_default():
    found = read(REMEMBER_PILOTS_HOURS="0.5", SITE_ATTRIBUTES="A, IsB C", READ_ONLY="Yes", POLL_SECONDS=" ", TOKEN="x")

    assert (found.remember_pilots_hours, found.site_attributes) == (0.5, ["A", "IsB", "C"])
    assert (found.read_only, found.poll_seconds) == (True, 60)


@pytest.mark.parametrize(
    ("parse", "url"),
    [
        (postgresql_settings, "postgresql://127.0.0.1:port/x"),
        (postgresql_settings, "postgresql://127.0.0.1"),
        (redis_address, "redis://127.0.0.1:port"),
        (redis_address, "redis://127.0.0.1/first"),
        (redis_address, "rediss://127.0.0.1?ssl_cert_reqs=none"),
        (redis_address, "rediss://127.0.0.1?ssl_check_hostname=false"),
    ],
)
def test_an_address_that_is_malformed_or_unverified_is_refused(parse, url):
    with pytest.raises(SettingError, match="_URL"):
        parse(url)
