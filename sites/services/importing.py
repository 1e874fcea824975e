"""Making drafts of the sites that a GlideinWMS factory lists, and keeping their entries."""

import copy
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field

from django.conf import settings
from django.core.exceptions import ValidationError

from poolpolicy.core.accounts.models import User
from poolpolicy.core.audit.log import record
from poolpolicy.core.publishing import drafts
from poolpolicy.core.publishing.lock import policy_lock, rehearsal
from sites.models import FactoryEntry, Site
from sites.models.classes import ENTRIES, node_test, whole_class
from sites.models.remit import require_whole_pool
from sites.nodes.classes import classes_of
from sites.nodes.entries import PilotKind, stand_ins
from sites.policy.classes import MAX_CLASSES
from sites.policy.effects import Fields
from sites.services.polls.current_slots import directory
from sites.sources.factory import FactoryError, Listed, Skipped, read_factory

MAX_SITES = 1000
_REASON = "Imported from a factory file"


@dataclass
class Import:
    dry_run: bool
    sites: list[str] = field(default_factory=list)
    entries: int = 0
    skipped: list[Skipped] = field(default_factory=list)
    # The sites that it adds, and those already there whose entries or classes it changes.
    created: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)


def import_factory(*, actor: User, files: Sequence[tuple[str, bytes]], vo: str = "", dry_run: bool = False) -> Import:
    """It stores all or nothing, and publishes nothing."""
    require_whole_pool(actor)
    try:
        factory = read_factory(files, vo, settings.SITE_ATTRIBUTES)
    except FactoryError as error:
        raise ValidationError({"file": str(error)}) from None
    if len({entry.site.lower() for entry in factory.entries}) > MAX_SITES:
        raise ValidationError({"file": f"There are more than {MAX_SITES:,} sites. Import them for one VO at a time."})
    done = Import(dry_run, skipped=list(factory.skipped))
    with rehearsal() if dry_run else policy_lock():
        before, stored = _entries_by_site(), FactoryEntry.objects.select_related("site").in_bulk(field_name="name")
        for name, entries in _by_site(factory.entries, stored).items():
            try:
                site = _site_for(actor, name, done)
            except ValidationError as error:
                done.skipped += [Skipped(each.name, f"Its site {name[:100]}: {error.messages[0]}") for each in entries]
            else:
                _take(actor, site, entries, stored)
                done.sites.append(site.name)
                done.entries += len(entries)
        FactoryEntry.objects.filter(name__in=set(factory.disabled) & stored.keys()).delete()
        after = _entries_by_site()
        for site in Site.objects.all():
            if (old := before.get(site.pk, {})) != (new := after.get(site.pk, {})):
                _audit(actor, "import", site, old, new)
                done.updated += [site.name] * (site.name not in done.created)
    done.sites.sort(key=str.casefold)
    return done


def forget_entry(*, actor: User, entry: FactoryEntry) -> None:
    """For an entry that has left the factory's files. The site's classes stay as they are."""
    entry.site.authorize(actor)
    with policy_lock():
        if FactoryEntry.objects.filter(pk=entry.pk).delete()[0]:
            _audit(actor, "forget", entry.site, {entry.name: entry.pilots}, {})


def _by_site(entries: Sequence[Listed], stored: Mapping[str, FactoryEntry]) -> dict[str, list[Listed]]:
    """Returns the entries by what their site is called here."""
    known, renamed = directory(), {each.site_name.lower(): each.site.name for each in stored.values()}
    managed, spelled, found = {site.name for site in known.sites}, dict[str, str](), dict[str, list[Listed]]()
    for entry in entries:
        if (name := known.site_called(entry.site)) not in managed:
            name = renamed.get(name.lower()) or spelled.setdefault(name.lower(), name)
        found.setdefault(name, []).append(entry)
    return found


def _site_for(actor: User, name: str, done: Import) -> Site:
    if site := Site.objects.filter(name=name).first():
        return site
    if Site.with_archived.filter(name__iexact=name, archived=True).exists():
        raise ValidationError("It was archived here. To manage it again, add it by hand and import again.")
    site = drafts.save(actor=actor, draft=Site(), values={"name": name}, reason=_REASON)
    done.created.append(site.name)
    return site


def _take(actor: User, site: Site, entries: Sequence[Listed], stored: Mapping[str, FactoryEntry]) -> None:
    earlier = {each.name: each.kind for each in stored.values() if each.site_id == site.pk}
    # An entry gets a class only when it is first seen, so that what a coordinator then does with the class stays.
    # One that has gained or lost GPUs is another kind of entry.
    for entry in entries:
        if entry.name in earlier and earlier[entry.name].has_gpus != entry.kind.has_gpus:
            del earlier[entry.name]
    new = [entry.kind for entry in entries if entry.name not in earlier]
    if new and (classes := _with_entries(site.classes, list(earlier.values()), new)) != site.classes:
        drafts.save(actor=actor, draft=site, values={"classes": classes}, reason=_REASON)
    for entry in entries:
        values = {"site_id": site.pk, "site_name": entry.site, "pilots": asdict(entry.kind)}
        if entry.name not in stored or not all(getattr(stored[entry.name], key) == values[key] for key in values):
            FactoryEntry.objects.update_or_create(name=entry.name, defaults=values)


def _with_entries(classes: list[Fields], earlier: Sequence[PilotKind], new: Sequence[PilotKind]) -> list[Fields]:
    """A new entry joins the entries that are like it. The commonest kind without GPUs is the site's own."""
    kinds, classes = [*earlier, *new], copy.deepcopy(classes)
    tests = [(each["name"], node_test(each)) for each in classes]
    placed = classes_of(tests, stand_ins([("", kind) for kind in kinds], 0)).tolist()
    is_mixed = not all(kind.has_gpus for kind in kinds)
    labels = ["gpu" if kind.has_gpus and is_mixed else kind.size_name for kind in kinds]
    homes = dict(zip(labels, placed[: len(earlier)], strict=False))
    if not earlier and (
        plain := Counter(label for label, name in zip(labels, placed, strict=True) if not name and label != "gpu")
    ):
        homes[plain.most_common(1)[0][0]] = ""
    for kind, label, name in list(zip(kinds, labels, placed, strict=True))[len(earlier) :]:
        if name or not (home := homes.get(label, label)):
            continue
        found = next((each for each in classes if each["name"].lower() == home.lower()), None)
        if found is None and len(classes) < MAX_CLASSES:
            classes.append(whole_class({"name": home, "entries": [kind.name]}))
        # One more name would narrow a class that is not picked by its entries.
        elif found and 0 < len(found["entries"]) < ENTRIES.limit and kind.name not in found["entries"]:
            found["entries"].append(kind.name)
    return classes


def _entries_by_site() -> dict[int, dict[str, Fields]]:
    found: dict[int, dict[str, Fields]] = {}
    for site, name, pilots in FactoryEntry.objects.values_list("site", "name", "pilots"):
        found.setdefault(site, {})[name] = pilots
    return found


def _audit(actor: User, action: str, site: Site, old: Mapping[str, Fields], new: Mapping[str, Fields]) -> None:
    changed = [name for name in new if name in old and old[name] != new[name]]
    after = {"factory entries": sorted(new), "changed entries": changed or None}
    record(
        actor=actor,
        action=action,
        kind="entries",
        name=f"of site {site}",
        before={"factory entries": sorted(old)},
        after=after,
        link=site.get_absolute_url(),
    )
