"""Making a checked, audited revision of a policy. Callers hold the policy lock, and have authorized the actor."""

import time
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError

from poolpolicy.accounts.models import User
from poolpolicy.condor.config_check import ConfigError, check_config
from poolpolicy.condor.literals import quote
from poolpolicy.publishing import holds, revisions
from poolpolicy.publishing.header import PILOTS, POOL
from poolpolicy.publishing.models import Channel, Revision
from sites.arrivals import blocks_in_force, former_sites, policies_in_use
from sites.block_rules import block_section
from sites.current import current_slots
from sites.hardware import shows_all_gpus
from sites.models import Block, Site
from sites.models.block import blocks_of
from sites.pilots.forms import pool_forms, site_forms
from sites.policy import PilotsPolicy, PoolPolicy, SitePolicy
from sites.pool_files import checked_pool_macros, render_negotiator, render_schedd
from sites.published import all_published, published_of, published_pool_policy
from sites.qos.slurm import check_slurm_files, slurm_files
from sites.revision_audit import audit_revision
from sites.site_file import checked_macros, render_site

PILOT_REVISIONS_KEPT = 20
# The same policy again, with other blocks.
REPUBLISH = "republish"


def site_files(policy: SitePolicy, number: int, former: list[str]) -> dict[str, str]:
    blocks = [] if policy.released else blocks_in_force(policy.key, former)
    return {"condor": render_site(policy, number, policies_in_use(policy.key, former)) + block_section(blocks)}


def pool_files(policy: PoolPolicy, number: int) -> dict[str, str]:
    condor = {"negotiator": render_negotiator(policy, number, blocks_of()), "schedd": render_schedd(policy, number)}
    return condor | slurm_files(policy, number)


def revise_site(*, actor: User, site: Site, policy: SitePolicy, action: str, reason: str) -> Revision:
    return revise_sites(actor=actor, policies=[(site, policy)], action=action, reason=reason)[0]


def revise_sites(*, actor: User, policies: list[tuple[Site, SitePolicy]], action: str, reason: str) -> list[Revision]:
    blocked = {block: block.blocked() for block in Block.active()}
    made = [_revise_one(actor, site, policy, action, reason) for site, policy in policies]
    if made and action != REPUBLISH:
        holds.past_the_hold(lambda: _revise_pilots(actor, reason, [policy.name for _, policy in policies]))
    # The negotiator knows a paused site by its published name and host patterns.
    if outdated := [block.pk for block, before in blocked.items() if block.blocked() != before]:
        revision = holds.past_the_hold(
            lambda: revise_pool(actor=actor, policy=published_pool_policy(), action=REPUBLISH, reason=reason)
        )
        Block.objects.filter(pk__in=outdated).update(pool_revision=revision.number)
    return made


def _revise_pilots(actor: User, reason: str, changed: list[str]) -> None:
    """Derived from the sites' revisions, whose audit entries stand for it."""
    published = all_published(Site.objects.values_list("key", flat=True))
    sites = [(each.policy, each.number) for each in published.values() if not each.policy.released]

    def render(number: int) -> dict[str, str]:
        files = pool_forms(sites, number, settings.SITE_ATTRIBUTES)
        # HTCondor reads only the part for the pilot's own site.
        for name in changed:
            at_site = f"{settings.SITE_ATTRIBUTES[0]} = {quote(name)}\n{files['pilots']}"
            checked({"pilots": at_site}, {"pilots": ["START"]})
        return files

    revisions.append(
        actor=actor,
        key=PILOTS,
        policy=PilotsPolicy({policy.key: number for policy, number in sites}),
        render=render,
        reason=reason,
    )
    # These hold every site, and can be rendered again from the sites' own, so old ones only take room.
    Revision.objects.filter(
        pk__in=list(revisions.history_of(PILOTS).values_list("pk", flat=True)[PILOT_REVISIONS_KEPT:])
    ).exclude(number=Channel.objects.get(key=PILOTS).cleared).delete()


def _revise_one(actor: User, site: Site, policy: SitePolicy, action: str, reason: str) -> Revision:
    if action != REPUBLISH:
        holds.admit_publish(site.key, revisions.policy_digest(policy), f"site {site}")
    former = former_sites(policy)
    macros = {"condor": checked_macros(policy, policies_in_use(policy.key, former))}
    revision = revisions.append(
        actor=actor,
        key=site.key,
        policy=policy,
        render=lambda number: checked(site_files(policy, number, former) | site_forms(policy, number), macros),
        reason=reason,
        facts=_facts(site, policy, action) | {"former_sites": former},
    )
    link = f"{site.get_absolute_url()}history/?to={revision.number}"
    audit_revision(
        actor=actor,
        revision=revision,
        action=action,
        kind="site",
        name=site.name,
        link=link,
        neutral=SitePolicy(site.key, policy.name),
    )
    return revision


def revise_pool(*, actor: User, policy: PoolPolicy, action: str, reason: str) -> Revision:
    if action != REPUBLISH:
        holds.admit_publish(POOL, revisions.policy_digest(policy), "the pool")
    macros, previous = checked_pool_macros(policy, blocks_of()), revisions.latest(POOL)

    def render(number: int) -> dict[str, str]:
        files = checked(pool_files(policy, number), macros)
        # A block must not send out files that nobody has published, such as over a cluster's own job_submit.lua.
        published = {"negotiator", *(previous.files if previous else ())} if action == REPUBLISH else files
        return {name: text for name, text in files.items() if name in published}

    revision = revisions.append(actor=actor, key=POOL, policy=policy, render=render, reason=reason)
    link = f"/policy/pool/history/?to={revision.number}"
    audit_revision(
        actor=actor, revision=revision, action=action, kind="pool", name="settings", link=link, neutral=PoolPolicy()
    )
    return revision


def checked(files: dict[str, str], macros: dict[str, list[str]]) -> dict[str, str]:
    """`macros` names the HTCondor files, and in each the macros that must be expressions."""
    try:
        if "slurm" in files:
            check_slurm_files(files)
    except ValueError as error:
        raise ValidationError(f"Nothing was published: a file for Slurm failed its check. {error}") from error
    for name, expressions in macros.items():
        try:
            check_config(files[name], expressions=expressions)
        except ConfigError as error:
            raise ValidationError(f"Nothing was published: the {name} file failed its check. {error}") from error
    return files


def _facts(site: Site, policy: SitePolicy, action: str) -> dict[str, Any]:
    facts: dict[str, Any] = {"nodes": list(current_slots().fixed_nodes(site.name))}
    if old := published_of(policy.key):
        unhidden = shows_all_gpus(policy.layout) and not shows_all_gpus(old.policy.layout)
        facts["gpus_shown_at"] = time.time() if unhidden else old.gpus_shown_at
        if action == REPUBLISH:
            facts |= {"pilots_since": old.pilots_since, "nodes": list(old.nodes)}
    return facts
