"""Holding the negotiators' ceilings at what the caps say, and putting the earlier ones back afterwards."""

from collections.abc import Collection

from django.conf import settings

from poolpolicy.core.condor.daemons import client as daemons
from poolpolicy.core.pool import snapshots
from sites.models import Block, Ceiling, Pool
from sites.policy.who import ANY_DOMAIN, Who

NO_CEILING = -1


def apply_caps() -> None:
    caps = [block for block in Block.before_held_edits() if block.max_cores]
    if not caps and not Ceiling.objects.exists():
        return
    negotiators = snapshots.latest().negotiators
    addresses = dict(zip(negotiators.strings("Name").tolist(), negotiators.strings("MyAddress").tolist(), strict=True))
    troubles = [_apply_at(name, address, caps) for name, address in addresses.items()]
    for cap in caps:
        trouble = next(
            (each[cap.pk] for each in troubles if each[cap.pk]), "" if troubles else "The pool shows no negotiator."
        )
        Block.objects.filter(pk=cap.pk).update(is_applied=not trouble, trouble=trouble)


def _apply_at(negotiator: str, address: str, caps: list[Block]) -> dict[int, str]:
    """Returns, by cap, why this negotiator does not hold it, or ""."""
    timeout = settings.DAEMON_TIMEOUT_SECONDS
    present, refusal = daemons.read_ceilings(address, timeout=timeout), ""
    if isinstance(present, str):
        return {cap.pk: f"Negotiator {negotiator} {present}" for cap in caps}
    submitters = {cap.pk: _submitters_of(cap.user, present) for cap in caps}
    wanted: dict[str, int] = {}
    for cap in sorted(caps, key=lambda cap: -(cap.max_cores or 0)):
        wanted |= dict.fromkeys(submitters[cap.pk], cap.max_cores or 0)
    if changes := _changes(negotiator, present, wanted):
        refusal = daemons.set_ceilings(address, changes, timeout=timeout)
        if isinstance(present := daemons.read_ceilings(address, timeout=timeout), str):
            return {cap.pk: f"Negotiator {negotiator} {present}" for cap in caps}
    for ceiling in Ceiling.objects.filter(negotiator=negotiator).exclude(submitter__in=wanted):
        if present.get(ceiling.submitter, NO_CEILING) == ceiling.earlier:
            ceiling.delete()

    def trouble(cap: Block) -> str:
        if not submitters[cap.pk]:
            return f"Negotiator {negotiator} knows no user {cap.user} yet. Give the name with its domain."
        is_held = all(0 <= present.get(name, NO_CEILING) <= (cap.max_cores or 0) for name in submitters[cap.pk])
        return "" if is_held else f"Negotiator {negotiator} {refusal or 'does not show the ceiling.'}"

    return {cap.pk: trouble(cap) for cap in caps}


def _changes(negotiator: str, present: dict[str, int], wanted: dict[str, int]) -> dict[str, int]:
    """Notes each earlier ceiling before it is replaced, so that a worker that dies in between loses none."""
    stored, changes = {each.submitter: each for each in Ceiling.objects.filter(negotiator=negotiator)}, dict[str, int]()
    for name in wanted.keys() | stored.keys():
        shown, ceiling = present.get(name, NO_CEILING), stored.get(name)
        # A ceiling that is not ours is an admin's, and is the one to go back to.
        is_ours = ceiling is not None and shown in (ceiling.seen, ceiling.sent)
        earlier = ceiling.earlier if ceiling and is_ours else shown
        # A cap never raises a ceiling.
        target = min(filter(lambda cores: cores >= 0, (earlier, wanted.get(name, NO_CEILING))), default=NO_CEILING)
        values = {"earlier": earlier, "seen": shown, "sent": target}
        Ceiling.objects.update_or_create(negotiator=negotiator, submitter=name, defaults=values)
        changes |= {name: target} if target != shown else {}
    return changes


def _submitters_of(user: str, known: Collection[str]) -> set[str]:
    """The negotiator counts a user's cores apart in each accounting group, under the name group.user@domain."""
    owner, _, domain = user.partition("@")
    users, jobs = Who.of(user), snapshots.latest().jobs
    domains = [domain] if domain and not user.endswith(ANY_DOMAIN) else Pool.load().home_domains or []
    names = {f"{owner}@{each}" for each in domains} | set(filter(users.holds, known))
    for account, group in set(
        zip(jobs.strings("User").tolist(), jobs.strings("AccountingGroup").tolist(), strict=True)
    ):
        if users.holds(account):
            # A job may be charged to a name that others share, and a ceiling on that would cap them too.
            names |= {account, *[f"{group}@{account.partition('@')[2]}"] * group.endswith(f".{owner}")}
    return names
