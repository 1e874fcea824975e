"""Adding a draft for every site that the pool shows and that nothing manages."""

from dataclasses import dataclass

from django.core.exceptions import ValidationError

from poolpolicy.core.accounts.models import User
from poolpolicy.core.publishing import drafts
from poolpolicy.core.publishing.lock import policy_lock
from sites.models import Site
from sites.models.remit import require_whole_pool
from sites.nodes.membership import NO_SITE
from sites.services.polls.current_slots import current_slots

# Any node can advertise any name, and each site that is added holds the lock a little longer.
MAX_AT_ONCE = 500


@dataclass(frozen=True)
class Adoption:
    sites: list[str]
    # A sentence for each name that no site can have.
    skipped: list[str]


def adopt_all(*, actor: User) -> Adoption:
    require_whole_pool(actor)
    done, shown = Adoption([], []), current_slots().by_site
    with policy_lock():
        known = {NO_SITE, *Site.objects.values_list("name", flat=True)}
        names = [name for name in shown if name not in known]
        for name in names[:MAX_AT_ONCE]:
            try:
                done.sites.append(drafts.save(actor=actor, draft=Site(), values={"name": name}, reason="Adopted").name)
            except ValidationError as error:
                done.skipped.append(f"{name[:100]}: {error.messages[0]}")
    if len(names) > MAX_AT_ONCE:
        done.skipped.append(f"{len(names) - MAX_AT_ONCE:,} more, since {MAX_AT_ONCE} are adopted at a time.")
    return done
