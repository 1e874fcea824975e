"""Reads and checks the POOLPOLICY_ settings. It needs no Django, since `explain` runs without it."""

import difflib
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from environs import Env, EnvError, ValidationError, validate

PREFIX = "POOLPOLICY_"

_COLLECTOR = re.compile(r"(?:\w[\w.-]*|\[[0-9A-Fa-f:.]+\])(?::(?P<port>[0-9]{1,5}))?(?:\?sock=[\w.-]+)?", re.ASCII)
_HOST = re.compile(r"\*|[A-Za-z0-9.-]+|\[[0-9A-Fa-f:.]+\]")
_SCHEDD = re.compile(r"[\w.@*?-]+", re.ASCII)
_ATTRIBUTE = re.compile(r"(?!(true|false|undefined|error|is|isnt|my|target|parent)\b)[a-z_]\w{0,63}", re.I | re.ASCII)
# These are checked where they are used.
_OTHER_SETTINGS = ("HOME", "URL", "SSH_CONFIG", "SERVER", "TOKEN")

_Value = TypeVar("_Value")


class SettingError(Exception):
    """Its message is one line that names the setting."""


@dataclass(frozen=True)
class Environment:
    demo: bool
    read_only: bool
    collector: list[str]
    allowed_hosts: list[str]
    poll_seconds: float
    daemon_timeout_seconds: float
    remember_pilots_hours: float
    site_attributes: list[str]
    own_schedds: list[str]
    high_priority_attribute: str
    qos_attribute: str
    runtime_attribute: str
    person_attribute: str
    sync_seconds: float


def read_environment() -> Environment:
    """Each field comes from the variable of its name. A variable that is empty counts as not set."""
    environment = Environment(
        demo=_flag("DEMO"),
        read_only=_flag("READ_ONLY"),
        collector=_words("COLLECTOR", [], is_collector, "HOST or HOST:PORT, such as cm.example.org:9618"),
        allowed_hosts=_words("ALLOWED_HOSTS", [], _HOST.fullmatch, "host names with no scheme or port"),
        poll_seconds=_number("POLL_SECONDS", 60, "seconds", 0.1, 86400),
        daemon_timeout_seconds=_number("DAEMON_TIMEOUT_SECONDS", 20, "seconds", 0.1, 86400),
        remember_pilots_hours=_number("REMEMBER_PILOTS_HOURS", 72, "hours", 0, 87600),
        site_attributes=_words(
            "SITE_ATTRIBUTES", ["GLIDEIN_Site"], _ATTRIBUTE.fullmatch, "ClassAd attribute names, such as GLIDEIN_Site"
        ),
        own_schedds=_words("OWN_SCHEDDS", [], _SCHEDD.fullmatch, "schedd names or patterns, such as ap*.example.org"),
        high_priority_attribute=_attribute("HIGH_PRIORITY_ATTRIBUTE", "IsHighPriorityJob"),
        qos_attribute=_attribute("QOS_ATTRIBUTE", "QoS"),
        runtime_attribute=_attribute("RUNTIME_ATTRIBUTE", "MaxRuntime"),
        person_attribute=_attribute("PERSON_ATTRIBUTE", "User"),
        sync_seconds=_number("SYNC_SECONDS", 300, "seconds", 1, 7 * 86400),
    )
    _refuse_shared_attributes(environment)
    _refuse_misspelt_names([*map(str.upper, vars(environment)), *_OTHER_SETTINGS])
    return environment


def is_collector(address: str) -> bool:
    match = _COLLECTOR.fullmatch(address)
    return match is not None and 0 < int(match["port"] or 9618) <= 65535


_env = Env(prefix=PREFIX)


@_env.parser_for("words")
def _checked_words(text: str, *, fits: Callable[[str], object]) -> list[str]:
    words = text.replace(",", " ").split()
    if not words or not all(map(fits, words)):
        raise ValidationError("Not a list of such words.")
    return words


def _read(parse: Callable[..., Any], name: str, default: _Value, wanted: str, **options: Any) -> _Value:
    text = _env.str(name, "")
    try:
        return parse(name, **options) if text.strip() else default
    except EnvError:
        raise SettingError(f"{PREFIX}{name} is {text!r}. Set it to {wanted}.") from None


def _flag(name: str) -> bool:
    return _read(_env.bool, name, False, "true or false")


def _number(name: str, default: float, unit: str, least: float, most: float) -> float:
    wanted = f"a number of {unit} from {least} to {most}"
    return _read(_env.float, name, default, wanted, validate=validate.Range(least, most))


def _words(name: str, default: list[str], fits: Callable[[str], object], wanted: str) -> list[str]:
    return _read(_env.words, name, default, wanted, fits=fits)


def _attribute(name: str, default: str) -> str:
    one_name = validate.Regexp(rf"\s*{_ATTRIBUTE.pattern}\s*\Z", _ATTRIBUTE.flags)
    return _read(_env.str, name, default, f"a ClassAd attribute name, such as {default}", validate=one_name).strip()


def _refuse_shared_attributes(environment: Environment) -> None:
    setting_of: dict[str, str] = {}
    for field in ("high_priority_attribute", "qos_attribute", "runtime_attribute"):
        setting, attribute = PREFIX + field.upper(), getattr(environment, field)
        if (other := setting_of.setdefault(attribute.lower(), setting)) != setting:
            raise SettingError(f"{other} and {setting} both name {attribute}. Give each an attribute of its own.")


def _refuse_misspelt_names(known: list[str]) -> None:
    """Only near misses are refused, since other programs, such as Kubernetes, set variables with our prefix."""
    for name in sorted(variable.removeprefix(PREFIX) for variable in os.environ if variable.startswith(PREFIX)):
        if name not in known and (meant := difflib.get_close_matches(name.upper(), known, n=1, cutoff=0.85)):
            raise SettingError(f"{PREFIX}{name} is not a setting. Did you mean {PREFIX}{meant[0]}?")
