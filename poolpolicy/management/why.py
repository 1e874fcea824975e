"""The `why` command. It imports little, so that it answers at once."""

import http.client
import json
import os
import textwrap
from typing import Any
from urllib.parse import urlencode, urlsplit

from poolpolicy.core.web.inert_text import inert
from poolpolicy.management.errors import CommandFailed

TIMEOUT_SECONDS = 20


def why(job_id: str, schedd: str) -> str:
    query = urlencode({"job_id": job_id} | ({"schedd": schedd} if schedd else {}))
    if answer := _ask(f"jobs/one/?{query}"):
        changes = (f"- {change}" for change in answer["changes"])
        lines = [f"Job {job_id}: {answer['verdict'].replace('_', ' ')}", answer["message"], *changes]
    elif answer := _ask(f"jobs/running/?{query}"):
        uses = (
            f"- {each['resource']}: asked for {_figure(each, 'asked')}, uses {_figure(each, 'used')}"
            for each in answer["uses"]
        )
        lines = [f"Job {job_id}: {'suspended' if answer['suspended'] else 'running'}", answer["message"], *uses]
    else:
        raise CommandFailed(
            f"The last poll shows no job {job_id} that this token may see. It may be newer, or have ended."
        )
    lines.append(f"As of {answer['as_of']}." + " Part of the pool did not answer." * (not answer["complete"]))
    return "\n".join(
        textwrap.fill(inert(line), 100, break_long_words=False, break_on_hyphens=False) if os.isatty(1) else inert(line)
        for line in lines
    )


def _figure(use: dict[str, Any], which: str) -> str:
    unit = " MB" * (use["resource"] in ("memory", "disk"))
    return "(not reported)" if use[which] is None else f"{round(use[which], 0 if unit else 2):,g}{unit}"


def _ask(route: str) -> dict[str, Any] | None:
    """Returns None for 404. It follows no redirect, which would take the token along."""
    server, token = (os.environ.get(f"POOLPOLICY_{name}", "").strip() for name in ("SERVER", "TOKEN"))
    if not server or not token:
        raise CommandFailed(
            "Set POOLPOLICY_SERVER to the dashboard's address, and POOLPOLICY_TOKEN to a token from your account page."
        )
    try:
        parts = urlsplit(server if "//" in server else f"https://{server}")
        if parts.scheme != "https" and parts.hostname not in ("127.0.0.1", "localhost", "::1"):
            raise CommandFailed(
                "Anyone on the network could read the token over http://. Use https:// in POOLPOLICY_SERVER."
            )
        connect = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
        connection = connect(parts.netloc, timeout=TIMEOUT_SECONDS)
        connection.request("GET", f"/api/v1/{route}", headers={"Authorization": f"Bearer {token}"})
        reply = connection.getresponse()
        body = json.loads(reply.read())
    except OSError as error:
        raise CommandFailed(f"{server} does not answer: {error.strerror or error}.") from None
    except (ValueError, http.client.HTTPException):
        raise CommandFailed(
            f"{server} did not answer as PoolPolicy does. Check POOLPOLICY_SERVER and POOLPOLICY_TOKEN."
        ) from None
    if reply.status not in (200, 404):
        words = " ".join(text if isinstance(text, str) else " ".join(text) for text in body.values())
        raise CommandFailed(words + " Use --schedd." * ("schedd" in body))
    return body if reply.status == 200 else None
