"""Completes the API's schema: a description for each operation, its error statuses, and an example of its body."""

import re
from typing import Any

# What the objects of each collection are called.
_NOUNS = {
    "accounts": "account",
    "blocks": "block",
    "entries": "factory entry",
    "findings": "finding",
    "groups": "group's draft",
    "pull-tokens": "pull token",
    "qos": "QoS class's draft",
    "remits": "remit",
    "sites": "site's draft",
    "targets": "delivery target",
    "tiers": "tier's draft",
    "tokens": "API token",
    "views": "saved view",
    "webhooks": "webhook",
    "windows": "window",
}
_OF_A_COLLECTION = {"get": "List every {}.", "post": "Add one {}."}
_OF_AN_OBJECT = {
    "get": "Read one {}.",
    "put": "Change one {}, giving every required field.",
    "patch": "Change some fields of one {}.",
    "delete": "Remove one {}.",
}
# By method and last part of the path, for operations whose view is shared or says nothing.
_OTHERS = {
    "get capacity": "Idle, fitting, usable and stranded cores, for the pool and for each site.",
    "get config": "The published file.",
    "get demand": "The jobs that the free slots have no room for, and the pilots that they call for.",
    "get jobs": "Every idle or held job, with its verdict and the reason.",
    "get pairs": "Every suspendable pair of slots.",
    "get pool": "The draft of the pool's own settings.",
    "patch pool": "Change the draft of the pool's own settings.",
    "post publish": "Make the draft a revision, and deliver it.",
    "get revisions": "What has been published, newest first.",
    "post rollback": "Publish an old revision's policy again.",
    "get slots": "Every slot of the last poll.",
}
_DETAIL = {"type": "object", "properties": {"detail": {"type": "string"}}, "required": ["detail"]}
_BY_FIELD = {"type": "object", "additionalProperties": {"type": "array", "items": {"type": "string"}}}
_ERRORS = {
    "400": "Bad input, by field.",
    "401": "No valid token.",
    "403": "The role, remit or token does not allow this.",
    "404": "No such object, or it has not been published.",
    "409": "The state of the policy does not allow this.",
    "412": "The If-Match is stale.",
    "503": "The database is locked, down or full. Try again after Retry-After seconds.",
}
_ONLY_OF_WRITES = ("409", "412")
_WHY = {"reason": "Simulation campaign"}
# By the name of a body's schema.
_EXAMPLES: dict[str, Any] = {
    **dict.fromkeys(["Accepting", "Decision", "Publish", "Reason"], _WHY),
    "AccountChange": {"role": "coordinator"},
    "Block": {"machine": "wn17.example.org", "minutes": 120, "reason": "Its disk is full"},
    "Choice": {"sites": [1, 2]},
    "Dismiss": {"name": "ap2.example.org"},
    "Group": {"name": "simulation", "members": ["simprod", "reco"]},
    "NewAccount": {"username": "operator", "role": "viewer"},
    "NewToken": {"name": "provisioner", "days": 90, "read_only": True},
    "Note": {"note": "The site knows"},
    "Pool": {"qos_mode": "enforce"},
    "PublishMany": {"sites": [1, 2], "digest": "from the preview"} | _WHY,
    "PullToken": {"site": 1, "name": "nodes"},
    "Qos": {"name": "short", "kind": "cpu", "max_minutes": 240, "automatic": True},
    "QosCheck": {"user": "simprod", "minutes": 90},
    "Remit": {"user": "operator", "sites": ["Titan"]},
    "RestartRequest": {"nodes": ["wn17.example.org"], "reason": "New layout"},
    "Rollback": {"revision": 3, "reason": "The campaign is over"},
    "Site": {"name": "Titan", "allowed_users": ["group:simulation"]},
    "SyncRequest": {},
    "Target": {"site": 1, "kind": "folder", "path": "/srv/condor/titan"},
    "Tier": {"name": "campaign", "mode": "restricted", "users": ["group:simulation"]},
    "View": {"name": "GPU jobs", "job_constraint": "RequestGPUs > 0"},
    "Webhook": {"url": "https://chat.example.org/hooks/1", "events": ["finding.opened"]},
    "Window": {"site": 1, "tier": "campaign", "starts": "2031-03-01T08:00:00Z", "ends": "2031-03-15T08:00:00Z"} | _WHY,
}
_FILES = {
    "apply": "format: 1\ngroups:\n  simulation: {members: [simprod, reco]}\n",
    "factory": (
        '<entries><entry name="Titan_ce1"><attrs><attr name="GLIDEIN_Site" value="Titan"/></attrs></entry></entries>'
    ),
}


def complete(result: dict[str, Any], **_: Any) -> dict[str, Any]:
    """For drf-spectacular's POSTPROCESSING_HOOKS."""
    result["components"]["schemas"] |= {"BadInput": {"anyOf": [_BY_FIELD, _DETAIL]}, "Refusal": _DETAIL}
    for path, operations in result["paths"].items():
        parts = path.strip("/").split("/")[2:]
        for method, operation in operations.items():
            operation["description"] = _description(method, parts, operation.get("description", ""))
            for status, meaning in _ERRORS.items():
                if method != "get" or status not in _ONLY_OF_WRITES:
                    schema = {"$ref": f"#/components/schemas/{'BadInput' if status == '400' else 'Refusal'}"}
                    reply = {"description": meaning, "content": {"application/json": {"schema": schema}}}
                    operation["responses"].setdefault(status, reply)
            for content in operation.get("requestBody", {}).get("content", {}).values():
                name = re.sub(r"^.*/(Patched)?|Request$", "", content["schema"].get("$ref", ""))
                content["example"] = _EXAMPLES[name] if name else _FILES[parts[-1]]
    return result


def _description(method: str, parts: list[str], own: str) -> str:
    if parts[0] in _NOUNS and parts[1:] in ([], ["{id}"]):
        return f"{(_OF_AN_OBJECT if parts[1:] else _OF_A_COLLECTION)[method].format(_NOUNS[parts[0]])} {own}".strip()
    return own or _OTHERS.get(f"{method} {parts[-1]}", "")
