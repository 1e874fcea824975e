"""Delivery to a folder on many hosts, through the system's OpenSSH client."""

import os
import shlex
from concurrent.futures import ThreadPoolExecutor

from poolpolicy.publishing.addresses import parse_host
from poolpolicy.publishing.models import Revision, Target
from poolpolicy.publishing.transports.outcome import DeliveryError, refuse_older
from poolpolicy.publishing.transports.programs import Finished, run

PARALLEL_HOSTS = 64
HOST_SECONDS = 30
_PROBLEMS_SHOWN = 50
_OPTIONS = (
    *("BatchMode=yes", "StrictHostKeyChecking=yes", "NoHostAuthenticationForLocalhost=no"),
    *("ConnectTimeout=15", "ServerAliveInterval=10", "ServerAliveCountMax=2"),
    *("ForwardAgent=no", "ForwardX11=no", "ClearAllForwardings=yes", "RequestTTY=no", "RemoteCommand=none"),
)

_DELIVERED = "poolpolicy delivered"
_KEPT = "poolpolicy kept "
# HTCondor skips hidden files. The lock is private, so that no job on the node can hold it.
_INSTALL = f"""
set -e
umask 077
cd "$folder"
exec 9>>".$name.lock"
flock -w 10 9 || {{ echo "Cannot lock .$name.lock" >&2; exit 1; }}
if [ -e "$name" ]; then
    first=$(head -n 1 "$name")
    held=$(printf '%s\\n' "$first" | sed -n "s/.*PoolPolicy channel $channel revision \\([0-9]*\\).*/\\1/p")
    if [ "${{held:-0}}" -gt "$revision" ]; then printf '\\n%s\\n' "{_KEPT}$first"; exit; fi
fi
rm -f ".$name.new"
printf %s "$text" >".$name.new"
chmod 644 ".$name.new"
sync ".$name.new"
mv -f ".$name.new" "$name"
echo "{_DELIVERED}"
"""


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


def send(target: Target, revision: Revision) -> None:
    script = _script(target, revision)

    def problem_at(host: str) -> str:
        try:
            _install(host, script, target, revision)
        except DeliveryError as error:
            return f"{host}: {error}"
        return ""

    with ThreadPoolExecutor(PARALLEL_HOSTS) as threads:
        outcomes = dict(zip(target.hosts, threads.map(problem_at, target.hosts), strict=True))
    if problems := list(filter(None, outcomes.values())):
        more = len(problems) - _PROBLEMS_SHOWN
        lines = problems[:_PROBLEMS_SHOWN] + [f"And {more:,} more hosts."] * (more > 0)
        reached = frozenset(host for host, problem in outcomes.items() if not problem)
        raise DeliveryError("\n".join(lines), reached=reached)


def _script(target: Target, revision: Revision) -> str:
    values = {
        "folder": target.path,
        "name": target.file_name,
        "channel": revision.channel_id,
        "revision": str(revision.number),
        "text": revision.files[target.file],
    }
    assignments = "\n".join(f"{name}={shlex.quote(value)}" for name, value in values.items())
    # The shell reads to the closing brace before it runs anything, so a broken connection changes nothing.
    return f"{{\n{assignments}{_INSTALL}}}\n"


def _install(address: str, script: str, target: Target, revision: Revision) -> None:
    host = parse_host(address)
    login = [*(["-l", host.user] if host.user else []), *(["-p", str(host.port)] if host.port else [])]
    try:
        done = run(
            [*client(), *login, "--", host.name, "sh"], stdin=script, seconds=HOST_SECONDS, environment=os.environ
        )
    except TimeoutError:
        raise DeliveryError(f"It did not finish in {HOST_SECONDS} s. Check that it is up, and its disk.") from None
    if done.status == 255:
        raise DeliveryError(explain(done))
    refuse_older(revision, done.output.partition(_KEPT)[2], str(target.file_path))
    if _DELIVERED not in done.output:
        raise DeliveryError(
            f"Cannot write {target.file_path}: {done.complaint}. The folder must exist, and the account must have a "
            "shell and be able to write there."
        )
