"""Opening, acknowledging and resolving findings, and telling the webhooks."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import timedelta

from django.core.exceptions import ValidationError
from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from poolpolicy.core.accounts.access import require
from poolpolicy.core.accounts.models import Role, User
from poolpolicy.core.audit.log import record
from poolpolicy.core.findings.events import announce
from poolpolicy.core.findings.models import Finding
from poolpolicy.core.findings.observation import Observation, Severity
from poolpolicy.core.publishing.drafts import digest_of
from poolpolicy.core.publishing.revisions import MAX_REASON
from poolpolicy.core.units import listed
from poolpolicy.core.web.errors import ConflictError
from poolpolicy.core.web.inert_text import inert

POLLS_TO_RESOLVE = 3
# One that comes back within this time must stay away this many times as long, so that it does not come and go.
RELAPSE, RELAPSE_FACTOR = timedelta(hours=1), 10
# A daemon that has been silent for this long is taken to have left the pool.
SILENCE_ENDS = timedelta(days=1)
RESOLVED_KEPT = timedelta(days=90)
MAX_OF_A_KIND = 500
_QUOTED_IN_AN_ALERT = 3


@transaction.atomic
def take_observations(seen: Mapping[str, Iterable[Observation]], is_silent: Callable[[str], bool]) -> None:
    """`seen` has the kinds whose check has run. The findings of any other kind stay as they are."""
    # They are locked, so that an acknowledgement is not overwritten.
    unresolved = Finding.objects.select_for_update().exclude(state=Finding.State.RESOLVED)
    now, stored = timezone.now(), {(each.kind, each.key): each for each in unresolved}
    for kind, observations in seen.items():
        of_kind = {key: each for (other, key), each in stored.items() if other == kind}
        observations = [each for each in observations if each.may_open or digest_of(each.key) in of_kind]
        worst = sorted(observations, key=lambda each: list(Severity).index(each.severity))[:MAX_OF_A_KIND]
        found = {digest_of(each.key): each for each in worst}
        _announce("finding.opened", _open(kind, found, of_kind))
        _announce("finding.resolved", _resolve(found, of_kind, is_silent))
    Finding.objects.filter(state=Finding.State.RESOLVED, resolved_at__lt=now - RESOLVED_KEPT).delete()


@transaction.atomic
def acknowledge(*, actor: User, finding: Finding, note: str = "") -> Finding:
    """It stays out of the overview, and still resolves by itself."""
    require(actor, Role.VIEWER if actor.blocks_only else Role.COORDINATOR)
    if len(note := note.strip()) > MAX_REASON:
        raise ValidationError({"note": f"A note may have {MAX_REASON:,} characters."})
    stored = Finding.objects.filter(pk=finding.pk)
    if not stored.filter(resolved_at=None).update(
        state=Finding.State.ACKNOWLEDGED, acknowledged_by=actor.username, note=note
    ):
        raise ConflictError("That finding has resolved meanwhile.")
    link = reverse("findings", query={"state": "acknowledged"})
    record(actor=actor, action="acknowledge", kind="finding", name=str(finding), reason=note, link=link)
    return stored.get()


def _open(kind: str, found: Mapping[str, Observation], stored: Mapping[str, Finding]) -> list[Finding]:
    """Stores what was found, and returns the findings that are news."""
    known, opened = {machine: each for each in stored.values() if each.state for machine in each.machines}, []
    for key, observation in found.items():
        finding = _updated(stored.get(key) or _new(kind, key), observation)
        if not finding.state and finding.machines and all(machine in known for machine in finding.machines):
            # A site's finding has fallen apart into those of its machines.
            earlier = known[finding.machines[0]]
            finding.state, finding.acknowledged_by, finding.note = earlier.state, earlier.acknowledged_by, earlier.note
        elif not finding.state and finding.polls_seen >= observation.polls_to_open:
            finding.state = Finding.State.OPEN
            opened.append(finding)
        finding.save()
    return opened


def _resolve(
    found: Mapping[str, Observation], stored: Mapping[str, Finding], is_silent: Callable[[str], bool]
) -> list[Finding]:
    """Counts a poll against each finding that was not found, and returns those whose trouble has ended."""
    now, still_sick, resolved = timezone.now(), {machine for each in found.values() for machine in each.machines}, []
    for finding in [each for key, each in stored.items() if key not in found]:
        # One whose machines have moved to another finding has not resolved.
        if not finding.state or still_sick.intersection(finding.machines):
            finding.delete()
        elif now - finding.last_seen > SILENCE_ENDS or not any(map(is_silent, finding.sources)):
            finding.polls_missed += 1
            if finding.polls_missed >= finding.polls_to_resolve:
                finding.state, finding.resolved_at = Finding.State.RESOLVED, now
                resolved.append(finding)
            finding.save()
    return resolved


def _new(kind: str, key: str) -> Finding:
    has_relapsed = Finding.objects.filter(kind=kind, key=key, resolved_at__gt=timezone.now() - RELAPSE).exists()
    return Finding(kind=kind, key=key, polls_to_resolve=POLLS_TO_RESOLVE * (RELAPSE_FACTOR if has_relapsed else 1))


def _updated(finding: Finding, seen: Observation) -> Finding:
    finding.severity, finding.subject, finding.message = seen.severity, inert(seen.subject[:300]), inert(seen.message)
    finding.url = reverse(seen.page, args=[seen.object_id] if seen.object_id else [], query=seen.query)
    finding.link, finding.sources, finding.machines = seen.link, list(seen.sources), list(seen.machines)
    finding.last_seen, finding.polls_seen, finding.polls_missed = timezone.now(), finding.polls_seen + 1, 0
    return finding


def _announce(event: str, findings: Sequence[Finding]) -> None:
    """Those of one kind and one poll are one alert. Its data is that of the first, with all of them in `findings`."""
    if not findings:
        return
    names = ("id", "kind", "severity", "subject", "message", "url", "since", "state")
    first, data = findings[0], [{name: getattr(each, name) for name in names} for each in findings]
    title, subjects = first.kind.replace("_", " "), listed([each.subject for each in findings], 5)
    if first.resolved_at:
        text = f"Resolved: {title}, {subjects}."
    else:
        more = f" And {len(findings) - _QUOTED_IN_AN_ALERT:,} more like it." * (len(findings) > _QUOTED_IN_AN_ALERT)
        text = (
            f"{first.severity.capitalize()}, {title}: "
            f"{' '.join(each.message for each in findings[:_QUOTED_IN_AN_ALERT])}{more}"
        )
    announce(
        event, text, data[0] | {"findings": data}, reverse("findings", query={"kind": first.kind, "state": first.state})
    )
