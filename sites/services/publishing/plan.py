"""Making a checked, audited revision of a policy. Callers hold the policy lock, and have authorized the actor."""

import time
from functools import partial
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db.models import Max

from poolpolicy.core.accounts.models import User
from poolpolicy.core.condor.classads.literals import quote
from poolpolicy.core.condor.config.check import ConfigError, check_config
from poolpolicy.core.pool.status import clock_gap
from poolpolicy.core.publishing import holds, revisions
from poolpolicy.core.publishing.header import PILOTS, POOL
from poolpolicy.core.publishing.models import Channel, Revision
from sites.models import Block, Site
from sites.models.block import blocks_of
from sites.models.former_names import former_names
from sites.models.published_policies import all_published, as_published, published_of, published_pool_policy
from sites.nodes.hardware import shows_all_gpus
from sites.policy.codec import content_digest, to_data
from sites.policy.pool import PilotsPolicy, PoolPolicy
from sites.policy.site import SitePolicy
from sites.qos.slurm import check_slurm_files, slurm_files
from sites.render.blocks import block_section, negotiator_section
from sites.render.node_file import checked_macros, render_site
from sites.render.overlay import file_digest, with_number, with_overlay
from sites.render.pilots.forms import pool_forms, site_forms
from sites.render.pool_files import checked_schedd_macros, render_negotiator, render_schedd
from sites.services.polls.current_slots import current_slots
from sites.services.publishing.audit import audit_revision
from sites.services.publishing.moved_nodes import blocks_in_force, former_sites, policies_in_use

PILOT_REVISIONS_KEPT = 20
# The same policy again, with other blocks.
REPUBLISH = "republish"


def site_files(policy: SitePolicy, number: int, earlier: list[SitePolicy]) -> dict[str, str]:
    return {"condor": render_site(policy, number, earlier)} | site_forms(policy, number)


def pool_files(policy: PoolPolicy, number: int) -> dict[str, str]:
    condor = {"negotiator": render_negotiator(policy, number), "schedd": render_schedd(policy, number)}
    return condor | slurm_files(policy, number)


def pilots_files(number: int) -> tuple[PilotsPolicy, dict[str, str]]:
    published = all_published(Site.objects.values_list("key", flat=True))
    # A block gives a site a new number, and changes nothing for its pilots.
    sites = [(each.policy, each.pilots_since) for each in published.values() if not each.policy.released]
    numbers = PilotsPolicy({policy.key: since for policy, since in sites})
    return numbers, pool_forms(sites, number, settings.SITE_ATTRIBUTES, former_names())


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
    numbers, files = pilots_files(0)
    # HTCondor reads only the part for the pilot's own site.
    for name in changed:
        at_site = f"{settings.SITE_ATTRIBUTES[0]} = {quote(name)}\n{files['pilots']}"
        checked({"pilots": at_site}, {"pilots": ["START"]})
    revisions.append(
        actor=actor,
        key=PILOTS,
        policy=to_data(numbers),
        digest=content_digest(numbers),
        render=lambda number: with_number(files, number),
        reason=reason,
    )
    # These hold every site, and can be rendered again from the sites' own, so old ones only take room.
    Revision.objects.filter(
        pk__in=list(revisions.history_of(PILOTS).values_list("pk", flat=True)[PILOT_REVISIONS_KEPT:])
    ).exclude(number=Channel.objects.get(key=PILOTS).cleared).delete()


def _revise_one(actor: User, site: Site, policy: SitePolicy, action: str, reason: str) -> Revision:
    if action != REPUBLISH:
        holds.admit_publish(site.key, content_digest(policy), f"site {site}")
    revision = revisions.append(
        actor=actor,
        key=site.key,
        policy=to_data(policy),
        digest=content_digest(policy),
        render=partial(_render_site, policy, stored=revisions.latest(site.key) if action == REPUBLISH else None),
        reason=reason,
        facts=_facts(site, policy, action),
    )
    # Kept beside the files, which are too large to load for every page that judges a rollout.
    revision.facts["file_digest"] = file_digest(revision.files["condor"])
    Revision.objects.filter(pk=revision.pk).update(facts=revision.facts)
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


def _render_site(policy: SitePolicy, number: int, stored: Revision | None) -> dict[str, str]:
    """From the `stored` text, if one is given."""
    if stored:
        files, macros, former = stored.files, ["START"], list(as_published(stored).former_sites)
    else:
        former = former_sites(policy)
        earlier = policies_in_use(policy.key, former)
        files, macros = site_files(policy, number, earlier), checked_macros(policy, earlier)
    blocks = [] if policy.released else blocks_in_force(policy.key, former)
    return checked(with_overlay(files, number, {"condor": block_section(blocks)}), {"condor": macros})


def revise_pool(*, actor: User, policy: PoolPolicy, action: str, reason: str) -> Revision:
    if action != REPUBLISH:
        holds.admit_publish(POOL, content_digest(policy), "the pool")
    previous = revisions.latest(POOL)

    def render(number: int) -> dict[str, str]:
        blocks, macros = blocks_of(), {}
        if action != REPUBLISH:
            files, macros = checked_slurm(pool_files(policy, number)), {"schedd": checked_schedd_macros(policy)}
        else:
            # A block must not send out files that nobody has published.
            files = previous.files if previous else {"negotiator": render_negotiator(policy, number)}
        macros["negotiator"] = ["NEGOTIATOR_SLOT_CONSTRAINT"] if blocks else []
        section = f"\n{negotiator_section(blocks)}\n" if blocks else ""
        return checked(with_overlay(files, number, {"negotiator": section}), macros)

    revision = revisions.append(
        actor=actor, key=POOL, policy=to_data(policy), digest=content_digest(policy), render=render, reason=reason
    )
    link = f"/policy/pool/history/?to={revision.number}"
    audit_revision(
        actor=actor, revision=revision, action=action, kind="pool", name="settings", link=link, neutral=PoolPolicy()
    )
    return revision


def checked_slurm(files: dict[str, str]) -> dict[str, str]:
    try:
        check_slurm_files(files)
    except ValueError as error:
        raise ValidationError(f"Nothing was published: a file for Slurm failed its check. {error}") from error
    return files


def checked(files: dict[str, str], macros: dict[str, list[str]]) -> dict[str, str]:
    """`macros` names the HTCondor files, and in each the macros that must be expressions."""
    for name, expressions in macros.items():
        try:
            check_config(files[name], expressions=expressions)
        except ConfigError as error:
            raise ValidationError(f"Nothing was published: the {name} file failed its check. {error}") from error
    return files


def _facts(site: Site, policy: SitePolicy, action: str) -> dict[str, Any]:
    if action == REPUBLISH and (previous := revisions.latest_of([site.key]).get(site.key)):
        # The text is that revision's, and so is all that was known when it was rendered.
        return {"pilots_since": previous.number} | previous.facts | {"clock_gap": clock_gap()}
    facts: dict[str, Any] = {
        "nodes": list(current_slots().fixed_nodes(site.name)),
        "former_sites": former_sites(policy),
        "clock_gap": clock_gap(),
        "rendered_after": Revision.objects.aggregate(last=Max("pk", default=0))["last"],
    }
    if old := published_of(policy.key):
        unhidden = shows_all_gpus(policy.layout) and not shows_all_gpus(old.policy.layout)
        facts["gpus_shown_at"] = time.time() + clock_gap() if unhidden else old.gpus_shown_at
    return facts
