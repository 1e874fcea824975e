"""Gives each group and tier that has been published its first version: as it last went out with a site or the pool."""

from collections.abc import Iterator
from typing import Any

from django.db import migrations


def add_first_versions(apps: Any, _: Any) -> None:
    groups = {group.name: group for group in apps.get_model("supply", "Group").objects.all()}
    tiers = {tier.name: tier for tier in apps.get_model("supply", "Tier").objects.all()}
    versions: dict[Any, dict[str, Any]] = {}
    entries, digests = apps.get_model("audit", "Entry").objects, dict[str, str]()
    pages = {
        key: f"/sites/{pk}/" for pk, key in apps.get_model("supply", "Site")._base_manager.values_list("pk", "key")
    }
    rollbacks = set(entries.filter(action="rollback").values_list("link", flat=True))
    ever_in = {group: set(group.members) for group in groups.values()}
    for name, changes in entries.filter(kind="group", name__in=groups).values_list("name", "changes").iterator():
        ever_in[groups[name]].update(*filter(None, changes.get("members", ())))
    for revision in apps.get_model("publishing", "Revision").objects.defer("files").order_by("pk").iterator():
        # A rollback or a block repeats an earlier policy, and publishes no draft.
        is_repeat, digests[revision.channel_id] = digests.get(revision.channel_id) == revision.digest, revision.digest
        link = f"{pages.get(revision.channel_id, '/policy/pool/')}history/?to={revision.number}"
        if is_repeat or link in rollbacks or revision.policy.get("released"):
            continue
        origin = {"number": 1, "author": revision.author, "reason": revision.reason, "time": revision.time}
        if (tier := revision.policy.get("tier")) and tier["name"] in tiers:
            fields = tier | {"users": tier["users"] and tier["users"]["entries"]}
            _note(versions, tiers[tier["name"]], origin | {"tier": tiers[tier["name"]], "fields": fields})
        for users in _lists_in(revision.policy):
            used = [
                groups[entry[6:]] for entry in users["entries"] if entry.startswith("group:") and entry[6:] in groups
            ]
            # A name that no entry accounts for has left a group's draft since, and the audit log tells which.
            published = set(users["members"])
            left = sorted(published.difference(users["entries"], *(group.members for group in used)))
            for group in used:
                members = [name for name in group.members if name in published]
                members += [name for name in left if name in ever_in[group] or len(used) == 1]
                _note(versions, group, origin | {"group": group, "fields": {"members": members}})
    model = apps.get_model("supply", "SharedVersion")
    model.objects.bulk_create(model(**values) for values in versions.values())


def _note(versions: dict[Any, dict[str, Any]], shared: Any, values: dict[str, Any]) -> None:
    if versions.get(shared, {}).get("fields") != values["fields"]:
        versions[shared] = values


def _lists_in(policy: Any) -> Iterator[dict[str, Any]]:
    if isinstance(policy, dict) and "entries" in policy:
        yield policy
    elif isinstance(policy, dict | list):
        for part in policy.values() if isinstance(policy, dict) else policy:
            yield from _lists_in(part)


class Migration(migrations.Migration):
    dependencies = [("supply", "0008_everyday_changes"), ("publishing", "0001_initial"), ("audit", "0001_initial")]

    operations = [migrations.RunPython(add_first_versions, migrations.RunPython.noop)]
