"""The audit entry of a revision: the fields in which its policy differs from the one before."""

from typing import Any

from poolpolicy.core.accounts.models import User
from poolpolicy.core.audit.log import record
from poolpolicy.core.publishing.drafts import Draft
from poolpolicy.core.publishing.models import Revision
from sites.policy.codec import to_data


def audit_revision(
    actor: User, action: str, draft: Draft, revision: Revision, previous: Revision | None, neutral: object
) -> None:
    """A first revision is compared with the `neutral` policy, so that its entry shows only what it sets."""
    accepted = revision.facts.get("accepted_obstacles")
    record(
        actor=actor,
        action=action,
        kind=draft.noun,
        name=str(draft),
        before=_fields(previous.policy) | {"revision": previous.number} if previous else _fields(to_data(neutral)),
        after=_fields(revision.policy) | {"revision": revision.number, "accepted_obstacles": accepted},
        reason=revision.reason,
        link=f"{draft.url_of_page('history')}?to={revision.number}",
    )


def _fields(policy: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Flattens nested policy by one level, into names such as tier.mode."""
    flat: dict[str, Any] = {}
    for name, value in policy.items():
        path = prefix + name
        match value:
            case {"entries": entries, "members": members}:
                flat |= {path: entries, f"{path}.from_groups": sorted(set(members) - set(entries)) or None}
                flat[f"{path}.home_domains"] = value.get("home_domains")
            case _ if name == "windows":
                # A window has entries of its own.
                pass
            case dict():
                flat |= _fields(value, f"{path}.")
            case [*classes] if name == "classes" and "key" in policy:
                flat[path] = [each["name"] for each in classes] or None
                for each in classes:
                    own = _fields(each["values"]).items()
                    kept = {field: value for field, value in own if _draft_field(field) in each["overridden"]}
                    flat |= _fields(each["test"] | kept | {"overrides": each["overridden"]}, f"{path}.{each['name']}.")
            case [*classes] if name == "classes":
                for qos in classes:
                    flat |= _fields({key: qos[key] for key in qos if key != "name"}, f"qos.{qos['name']}.")
            case _:
                flat[path] = value
    return flat


def _draft_field(path: str) -> str:
    return "layout" if path == "layout.kind" else path.removeprefix("layout.").partition(".")[0]
