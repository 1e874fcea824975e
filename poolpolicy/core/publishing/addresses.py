"""Hosts, repositories and branches as people paste them. Allow-listed, since they become arguments of ssh and git."""

import ipaddress
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

MAX_HOSTS = 1000
# Anything longer in front of an HTTP address is an access token.
_LONGEST_HTTP_USER = 24

_USER = r"(?:(?P<user>\w[\w.-]{0,63})@)?"
_NAME = r"\w[\w.-]{0,252}"
_IPV6 = r"[0-9a-f]{0,4}(?::[0-9a-f.]{0,15}){2,7}"
_PORT = r"(?::(?P<port>[0-9]{1,5}))?"
_SERVER = rf"{_USER}(?:{_NAME}|\[{_IPV6}\])"
_PATH = r"[\w./~+@%-]"

_FLAGS = re.ASCII | re.IGNORECASE
_HOST = re.compile(rf"(?:ssh://)?{_USER}(?:(?P<bare>{_IPV6})|(?:(?P<name>{_NAME})|\[(?P<ip>{_IPV6})\]){_PORT})", _FLAGS)
_URLS = [
    re.compile(rf"(?:ssh|https?)://{_SERVER}{_PORT}/{_PATH}+", re.ASCII),
    re.compile(rf"{_SERVER}:(?!-|//){_PATH}+", re.ASCII),
    re.compile(rf"(?:file://)?/(?:{_PATH}| )+"),
]
_BRANCH_PART = re.compile(r"(?!.*\.\.)\w[\w.+-]*(?<!\.)(?<!\.lock)", re.ASCII)


@dataclass(frozen=True)
class Host:
    """Without a user or a port, the ssh config decides."""

    name: str
    user: str | None
    port: int | None

    def __str__(self) -> str:
        name = f"[{self.name}]" if ":" in self.name else self.name
        return (f"{self.user}@" if self.user else "") + name + (f":{self.port}" if self.port else "")

    @property
    def endpoint(self) -> tuple[str, int]:
        return self.name.lower(), self.port or 22


def parse_host(text: str) -> Host:
    if ":" in text.removeprefix("ssh://").rpartition("@")[0]:
        raise ValueError("A host may hold no password. Let the worker's account sign in with a key.")
    match = _HOST.fullmatch(text)
    if match is None or not 0 < int(match["port"] or 22) < 2**16:
        raise ValueError(
            f"“{text[:80]}” is not [user@]host[:port]. Name each host in full, as in root@wn1.example.org."
        )
    return Host(match["name"] or match["ip"] or match["bare"], match["user"], int(match["port"] or 0) or None)


def clean_hosts(entries: Any) -> list[str]:
    if not isinstance(entries, list) or not all(isinstance(entry, str) for entry in entries):
        raise ValueError("Give a list of hosts.")
    words = [word.strip("\"'") for word in re.findall(r"[^\s,;\ufeff]+", " ".join(entries))]
    if not 0 < len(words) <= MAX_HOSTS:
        raise ValueError(f"Name from 1 to {MAX_HOSTS:,} hosts, not {len(words):,}.")
    distinct: dict[tuple[str, int], str] = {}
    for host in map(parse_host, words):
        distinct.setdefault(host.endpoint, str(host))
    return list(distinct.values())


def clean_url(text: str) -> str:
    url = text.strip().removeprefix("git clone ").rstrip("/")
    # These messages leave the address out, since it may hold a secret.
    if re.match(rf"(?:\w+://)?[^/@:]*:[^/@]*@|https?://[^/@]{{{_LONGEST_HTTP_USER + 1},}}@", url):
        raise ValueError(
            "The address holds a password or token, which every viewer could read. Remove it, and give the worker's "
            "account an ssh key or a git credential helper."
        )
    if not any(form.fullmatch(url) for form in _URLS):
        raise ValueError(
            "Give the repository as git@host:team/repo.git, ssh://host/repo.git, https://host/repo.git or a full path."
        )
    refuse_plain_http(url)
    return url


def is_plain_http(url: str) -> bool:
    return url.startswith("http://")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def refuse_plain_http(url: str) -> None:
    if is_plain_http(url) and not is_loopback(urlsplit(url).hostname or ""):
        raise ValueError(
            "Anyone on the network can alter what goes over http://, and whoever alters a node's config can run "
            "commands there as root. Use an https:// or ssh address."
        )


def clean_branch(text: str) -> str:
    branch = text.strip().removeprefix("refs/heads/") or "main"
    if branch == "HEAD" or not all(_BRANCH_PART.fullmatch(part) for part in branch.split("/")):
        raise ValueError("Give a branch's name, such as main or env/production: letters, digits and . _ + - /")
    return branch
