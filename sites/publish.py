"""Publishing a site's or the pool's draft as a revision."""

import time

from django.core.exceptions import ValidationError

from poolpolicy.accounts.models import User
from poolpolicy.condor.config_check import ConfigError, check_config
from poolpolicy.publishing import revisions
from poolpolicy.publishing.drafts import policy_lock
from poolpolicy.publishing.header import POOL
from poolpolicy.publishing.models import Revision
from sites.hardware import shows_all_gpus
from sites.inventory import refuse_impossible
from sites.models import Pool, Site
from sites.models.group import all_groups
from sites.policy import PoolPolicy, SitePolicy
from sites.pool_files import render_negotiator, render_schedd
from sites.published import earlier_policies, published_of
from sites.site_file import checked_macros, render_site

SITE_FILES = ("condor",)
POOL_FILES = ("schedd", "negotiator")


def publish_site(*, actor: User, site: Site, reason: str, digest: str | None = None) -> Revision:
    with policy_lock():
        site = Site.objects.get(pk=site.pk)
        site.authorize(actor)
        policy = site.policy(all_groups())
        revisions.check_digest(policy, digest, f"site {site}, its tier or a group")
        refuse_impossible(site, policy.layout)
        revision = revisions.append(
            actor=actor,
            key=site.key,
            policy=policy,
            render=lambda number: _site_files(policy, number),
            reason=reason,
            facts=_facts(policy),
        )
        revisions.audit(
            actor=actor, revision=revision, action="publish", kind="site", name=site.name, link=site.get_absolute_url()
        )
    return revision


def publish_pool(*, actor: User, reason: str, digest: str | None = None) -> Revision:
    with policy_lock():
        pool = Pool.load()
        pool.authorize(actor)
        policy = pool.policy()
        revisions.check_digest(policy, digest, "the pool's policy")
        revision = revisions.append(
            actor=actor, key=POOL, policy=policy, render=lambda number: _pool_files(policy, number), reason=reason
        )
        revisions.audit(
            actor=actor, revision=revision, action="publish", kind="pool", name=str(pool), link=pool.get_absolute_url()
        )
    return revision


def published_pool_policy() -> PoolPolicy:
    revision = revisions.latest(POOL)
    return PoolPolicy.from_data(revision.policy) if revision else PoolPolicy()


def _site_files(policy: SitePolicy, number: int) -> dict[str, str]:
    earlier = earlier_policies(policy.key)
    return {"condor": checked(render_site(policy, number, earlier), checked_macros(policy, earlier))}


def _facts(policy: SitePolicy) -> dict[str, float]:
    if (old := published_of(policy.key)) is None:
        return {}
    unhidden = shows_all_gpus(policy.layout) and not shows_all_gpus(old.policy.layout)
    return {"gpus_shown_at": time.time() if unhidden else old.gpus_shown_at}


def _pool_files(policy: PoolPolicy, number: int) -> dict[str, str]:
    return {
        "negotiator": checked(render_negotiator(policy, number), []),
        "schedd": checked(render_schedd(policy, number), ["REQUEST_CLAIM_TIMEOUT"] if policy.early_preemption else []),
    }


def checked(text: str, expressions: list[str]) -> str:
    try:
        check_config(text, expressions=expressions)
    except ConfigError as error:
        raise ValidationError(f"Nothing was published, because the file failed its check. {error}") from error
    return text
