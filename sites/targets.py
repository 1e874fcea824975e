"""Targets as people name them: by site or pool, where publishing knows only channels."""

from django.core.exceptions import ValidationError

from poolpolicy.publishing.header import POOL
from poolpolicy.publishing.models import Channel
from sites.models import Site
from sites.publish import POOL_FILES, SITE_FILES


def channel_for(site: Site | None, file: str, field: str) -> Channel:
    offered = SITE_FILES if site else POOL_FILES
    if file not in offered:
        raise ValidationError({field: f"A target of {'a site' if site else 'the pool'} takes: {', '.join(offered)}."})
    return Channel.objects.get_or_create(key=site.key if site else POOL)[0]
