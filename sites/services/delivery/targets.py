"""Targets and pull tokens as people name them: by site or pool, where publishing knows only channels."""

from django.core.exceptions import ValidationError

from poolpolicy.core.accounts.models import User
from poolpolicy.core.publishing import pull_tokens
from poolpolicy.core.publishing.files import PILOT_FILES, POOL_FILES, PULLED_FILES, SITE_FILES
from poolpolicy.core.publishing.header import PILOTS, POOL
from poolpolicy.core.publishing.models import Channel, PullToken
from sites.models import Site


def channel_for(site: Site | None, file: str, field: str) -> Channel:
    offered = SITE_FILES if site else POOL_FILES + PILOT_FILES
    if file not in offered:
        raise ValidationError({field: f"A target of {'a site' if site else 'the pool'} takes: {', '.join(offered)}."})
    return Channel.objects.get_or_create(key=site.key if site else PILOTS if file in PILOT_FILES else POOL)[0]


def issue_pull_token(*, actor: User, site: Site | None, file: str, name: str) -> tuple[PullToken, str]:
    channel = channel_for(site, file, "for")
    if file not in PULLED_FILES:
        raise ValidationError({"for": f"Only these files can be pulled: {', '.join(PULLED_FILES)}."})
    return pull_tokens.issue(actor=actor, channel=channel, file=file, name=name, subject=str(site or "the pool"))
