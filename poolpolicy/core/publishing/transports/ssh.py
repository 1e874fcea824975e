"""Delivery to a folder on many hosts, through the system's OpenSSH client."""

import os
import re
import shlex
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor

from poolpolicy.core.publishing.addresses import parse_host
from poolpolicy.core.publishing.models import Target
from poolpolicy.core.publishing.transports.outcome import DeliveryError
from poolpolicy.core.publishing.transports.parcel import HEAD_BYTES, Found, Parcel, Step
from poolpolicy.core.publishing.transports.programs import Finished, run

PARALLEL_HOSTS = 64
# A jump host drops connections beyond its MaxStartups, which is 10 by default. Those are tried again, fewer at a time.
_NARROWER = (8, 2, 1)
_DROPPED = re.compile("exchange_identification|banner exchange|MaxStartups|Session open refused")
HOST_SECONDS = 30
_PROBLEMS_SHOWN = 50
_OPTIONS = (
    *("BatchMode=yes", "StrictHostKeyChecking=yes", "NoHostAuthenticationForLocalhost=no"),
    *("ConnectTimeout=15", "ServerAliveInterval=10", "ServerAliveCountMax=2"),
    *("ForwardAgent=no", "ForwardX11=no", "ClearAllForwardings=yes", "RequestTTY=no", "RemoteCommand=none"),
)

_DELIVERED = "poolpolicy delivered"
_FOUND = re.compile(r"^poolpolicy found (nothing|other|[0-9a-f]{64})\n(.*)", re.MULTILINE | re.DOTALL)
# It writes only over what `replaces` lists, and otherwise reports what is there.
# HTCondor skips hidden files. The lock is private, so that no job on the node can hold it.
# The flock of busybox cannot wait for a limited time.
_INSTALL = f"""
set -e
umask 077
cd "$folder"
look() {{
    found=nothing
    if [ -f "$name" ] && [ ! -L "$name" ]; then
        found=$(sha256sum <"$name")
        found=${{found%% *}}
    elif [ -e "$name" ] || [ -L "$name" ]; then
        found=other
    fi
    case " $replaces " in *" $found "*) return ;; esac
    printf '\\npoolpolicy found %s\\n' "$found"
    case $found in nothing | other) ;; *) head -c {HEAD_BYTES} "$name" ;; esac
    exit
}}
look
exec 9>>".$name.lock"
tries=0
until flock -n 9; do
    [ $((tries += 1)) -le 10 ] || {{ echo "Cannot lock .$name.lock" >&2; exit 1; }}
    sleep 1
done
look
if [ -n "$copy" ]; then rm -f "$copy"; cp "$name" "$copy"; fi
rm -f ".$name.new"
trap 'rm -f ".$name.new"' EXIT
printf %s "$text" >".$name.new"
chmod 644 ".$name.new"
sync ".$name.new"
mv -f ".$name.new" "$name"
echo "{_DELIVERED}"
"""


class _Dropped(DeliveryError):
    """The connection was closed before the host had named itself."""


def client() -> list[str]:
    """The options win over the account's ssh config, which gives the rest: keys, known hosts, jump hosts."""
    config = os.environ.get("POOLPOLICY_SSH_CONFIG")
    return ["ssh", *(["-F", config] if config else []), *(f"-o{option}" for option in _OPTIONS)]


def explain(failed: Finished) -> str:
    if "REMOTE HOST IDENTIFICATION HAS CHANGED" in failed.errors:
        return (
            "Its host key has changed, so nothing was sent. If the host was reinstalled, replace the key in the "
            "known_hosts file of the worker's account."
        )
    if "Host key verification failed" in failed.errors:
        return (
            "Its host key is unknown, so nothing was sent. Check the key's fingerprint, then add it to the "
            "known_hosts file of the worker's account."
        )
    if "Permission denied (" in failed.errors:
        return f"{failed.complaint}. Authorize a key of the worker's account there, one that needs no passphrase."
    return f"{failed.complaint}."


def send(target: Target, parcel: Parcel) -> None:
    """Most hosts need one connection. One that has an unexpected file gets a second, if that may be replaced."""
    problems: dict[str, str] = {}
    expected = [] if parcel.is_dry_run else sorted({"nothing", parcel.delivered_checksum} - {"", parcel.checksum})
    first = dict.fromkeys(target.hosts, _script(target, parcel, replaces=expected))
    second, copies = {}, {}
    for host, found in _install_all(first, target, parcel, problems).items():
        try:
            step = parcel.step_at(str(target.file_path), found)
        except DeliveryError as error:
            problems[host] = str(error)
            continue
        if step is Step.COPY_THEN_WRITE:
            copies[host] = f"{target.path}/.{target.file_name}.{found.copy_suffix}"
        if step is not Step.LEAVE:
            second[host] = _script(target, parcel, replaces=[found.checksum or "nothing"], copy=copies.get(host, ""))
    for host in _install_all(second, target, parcel, problems):
        problems[host] = f"{target.file_path} changed during the delivery, so it was left alone."
    parcel.copies += [f"{copy} on {host}" for host, copy in copies.items() if host not in problems]
    if lines := [f"{host}: {problems[host]}" for host in target.hosts if host in problems]:
        more = len(lines) - _PROBLEMS_SHOWN
        lines = lines[:_PROBLEMS_SHOWN] + [f"And {more:,} more hosts."] * (more > 0)
        raise DeliveryError("\n".join(lines), reached=frozenset(target.hosts) - problems.keys())


def _script(target: Target, parcel: Parcel, *, replaces: list[str], copy: str = "") -> str:
    values = {
        "folder": target.path,
        "name": target.file_name,
        "replaces": " ".join(replaces),
        "copy": copy,
        "text": parcel.text,
    }
    assignments = "\n".join(f"{name}={shlex.quote(value)}" for name, value in values.items())
    # The shell reads to the closing brace before it runs anything, so a broken connection changes nothing.
    return f"{{\n{assignments}{_INSTALL}}}\n"


def _install_all(
    scripts: Mapping[str, str], target: Target, parcel: Parcel, problems: dict[str, str]
) -> dict[str, Found]:
    """Runs each host's script. Returns what lies on the hosts that were left alone, and adds to `problems`."""
    runs, waiting = dict[str, Future[Found | None]](), list(scripts)
    for width in (PARALLEL_HOSTS, *_NARROWER):
        with ThreadPoolExecutor(width) as threads:
            runs |= {host: threads.submit(_install, host, scripts[host], target) for host in waiting}
        dropped = [host for host in waiting if isinstance(runs[host].exception(), _Dropped)]
        # If all were dropped though few came at once, it is not for being too many.
        waiting = [] if width < PARALLEL_HOSTS and len(dropped) == len(waiting) > PARALLEL_HOSTS else dropped
    left_alone = {}
    for host, outcome in runs.items():
        try:
            if found := outcome.result():
                left_alone[host] = found
            else:
                parcel.was_written = True
        except DeliveryError as error:
            problems[host] = str(error)
    return left_alone


def _install(address: str, script: str, target: Target) -> Found | None:
    """Returns None if the file was written."""
    host = parse_host(address)
    login = [*(["-l", host.user] if host.user else []), *(["-p", str(host.port)] if host.port else [])]
    try:
        done = run(
            [*client(), *login, "--", host.name, "sh"], stdin=script, seconds=HOST_SECONDS, environment=os.environ
        )
    except TimeoutError:
        raise DeliveryError(f"It did not finish in {HOST_SECONDS} s. Check that it is up, and its disk.") from None
    if done.status == 255:
        raise (_Dropped if _DROPPED.search(done.errors) else DeliveryError)(explain(done))
    if report := _FOUND.search(done.output):
        found, head = report.groups()
        return {"nothing": Found("nothing"), "other": Found("other")}.get(found, Found("file", found, head))
    if _DELIVERED not in done.output:
        raise DeliveryError(
            f"Cannot write {target.file_path}: {done.complaint}. The folder must exist, and the account must have a "
            "shell and be able to write there."
        )
    return None
