"""Reads and checks the POOLPOLICY_ settings. It needs no Django, since `explain` runs without it."""

import difflib
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

from environs import Env, EnvError, ValidationError, validate

PREFIX = "POOLPOLICY_"

_COLLECTOR = re.compile(r"(?:\w[\w.-]*|\[[0-9A-Fa-f:.]+\])(?::(?P<port>[0-9]{1,5}))?(?:\?sock=[\w.-]+)?", re.ASCII)
_HOST = re.compile(r"\*|[A-Za-z0-9.-]+|\[[0-9A-Fa-f:.]+\]")
_SCHEDD = re.compile(r"[\w.@*?-]+", re.ASCII)
_ATTRIBUTE = re.compile(r"(?!(true|false|undefined|error|is|isnt|my|target|parent)\b)[a-z_]\w{0,63}", re.I | re.ASCII)

_Value = TypeVar("_Value")


class SettingError(Exception):
    """Its message is one line that names the setting."""


@dataclass(frozen=True)
class Setting:
    """What the reference says of a variable, in Markdown."""

    default: str
    meaning: str


def _declare(read: Callable[[str], Any], default: str, meaning: str) -> Any:
    return field(metadata={"read": read, "setting": Setting(default, meaning)})


def _flag(meaning: str) -> Any:
    return _declare(lambda name: _read(_env.bool, name, False, "true or false"), "false", meaning)


def _number(default: float, unit: str, least: float, most: float, meaning: str) -> Any:
    wanted, within = f"a number of {unit} from {least} to {most}", validate.Range(least, most)
    return _declare(lambda name: _read(_env.float, name, default, wanted, validate=within), str(default), meaning)


def _words(fits: Callable[[str], object], wanted: str, meaning: str, *, default: str = "", unset: str = "") -> Any:
    """`unset` says what having no word means."""
    shown = f"`{default}`" if default else unset
    return _declare(lambda name: _read(_env.words, name, default.split(), wanted, fits=fits), shown, meaning)


def _attribute(default: str, meaning: str) -> Any:
    one_name = validate.Regexp(rf"\s*{_ATTRIBUTE.pattern}\s*\Z", _ATTRIBUTE.flags)
    wanted = f"a ClassAd attribute name, such as {default}"
    return _declare(
        lambda name: _read(_env.str, name, default, wanted, validate=one_name).strip(), f"`{default}`", meaning
    )


def is_collector(address: str) -> bool:
    match = _COLLECTOR.fullmatch(address)
    return match is not None and 0 < int(match["port"] or 9618) <= 65535


@dataclass(frozen=True)
class Environment:
    """Each field comes from the variable of its name."""

    collector: list[str] = _words(
        is_collector,
        "HOST or HOST:PORT, such as cm.example.org:9618",
        "Collectors that stand in for each other, as `HOST[:PORT]`",
        unset="From HTCondor's config",
    )
    poll_seconds: float = _number(60, "seconds", 0.1, 86400, "Time between polls")
    daemon_timeout_seconds: float = _number(
        20, "seconds", 0.1, 86400, "How long a daemon has to send its whole answer. A large pool needs more"
    )
    read_only: bool = _flag("Deliver nothing, and send the pool no command")
    demo: bool = _flag("As `--demo`: a sample pool, which ignores the database, queue, URL and sign-on settings")
    allowed_hosts: list[str] = _words(
        _HOST.fullmatch,
        "host names with no scheme or port",
        "Names to answer to, beside loopback's and that of the URL",
        unset="None",
    )
    site_attributes: list[str] = _words(
        _ATTRIBUTE.fullmatch,
        "ClassAd attribute names, such as GLIDEIN_Site",
        "Slot attributes that name a site",
        default="GLIDEIN_Site",
    )
    own_schedds: list[str] = _words(
        _SCHEDD.fullmatch,
        "schedd names or patterns, such as ap*.example.org",
        "Names or patterns of the pool's own schedds. [Any other only flocks here](why-idle.md#capacity)",
        unset="Every schedd",
    )
    remember_pilots_hours: float = _number(
        72, "hours", 0, 87600, "How many hours a site's pilots count as away once they are gone"
    )
    sync_seconds: float = _number(
        300, "seconds", 1, 7 * 86400, "Time between reads of a [group's source](groups.md#sources)"
    )
    person_attribute: str = _attribute(
        "User", "The job attribute by which pages [tell people apart](policy.md#people-behind-shared-accounts)"
    )
    high_priority_attribute: str = _attribute("IsHighPriorityJob", "The job attribute that asks for a high slot")
    qos_attribute: str = _attribute("QoS", "The job attribute that names a class")
    runtime_attribute: str = _attribute("MaxRuntime", "The job attribute that gives its seconds")


# Every variable but those of sign-on, by its whole name. Those that are no field above are checked where they are used.
SETTINGS: dict[str, Setting] = {
    f"{PREFIX}HOME": Setting(
        "`poolpolicy` in `XDG_STATE_HOME`, or in `~/.local/state`",
        "The generated key, and the embedded database and queue",
    ),
    "DATABASE_URL": Setting(
        "SQLite in the home",
        "`postgresql://user:password@host/name`. In a password, write `/` as `%2F`, `?` as `%3F` and `#` as `%23`",
    ),
    "REDIS_URL": Setting(
        "Files in the home",
        "`redis://` or `rediss://`. The certificate and its host name are verified; add `?ssl_ca_certs=FILE` for an "
        "authority of your own. An option that would have no effect is refused",
    ),
    "SECRET_KEY": Setting("Generated in the home", "Signs sessions. Several web hosts must share one"),
    f"{PREFIX}URL": Setting(
        "None", "The public `https://` address. Turns on secure cookies, HSTS and trust in the proxy"
    ),
    **{PREFIX + each.name.upper(): each.metadata["setting"] for each in fields(Environment)},
    f"{PREFIX}SSH_CONFIG": Setting("ssh's own", "An ssh config file for [delivery](delivery.md)"),
    f"{PREFIX}SERVER": Setting("None", "The server that the command `why` asks"),
    f"{PREFIX}TOKEN": Setting("None", "The API token that `why` sends"),
}


def read_environment() -> Environment:
    """A variable that is empty counts as not set."""
    environment = Environment(**{each.name: each.metadata["read"](each.name.upper()) for each in fields(Environment)})
    _refuse_shared_attributes(environment)
    _refuse_misspelt_names([name.removeprefix(PREFIX) for name in SETTINGS if name.startswith(PREFIX)])
    return environment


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


def _refuse_shared_attributes(environment: Environment) -> None:
    setting_of: dict[str, str] = {}
    for name in ("high_priority_attribute", "qos_attribute", "runtime_attribute"):
        setting, attribute = PREFIX + name.upper(), getattr(environment, name)
        if (other := setting_of.setdefault(attribute.lower(), setting)) != setting:
            raise SettingError(f"{other} and {setting} both name {attribute}. Give each an attribute of its own.")


def _refuse_misspelt_names(known: list[str]) -> None:
    """Only near misses are refused, since other programs, such as Kubernetes, set variables with our prefix."""
    for name in sorted(variable.removeprefix(PREFIX) for variable in os.environ if variable.startswith(PREFIX)):
        if name not in known and (meant := difflib.get_close_matches(name.upper(), known, n=1, cutoff=0.85)):
            raise SettingError(f"{PREFIX}{name} is not a setting. Did you mean {PREFIX}{meant[0]}?")
