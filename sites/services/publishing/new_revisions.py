"""Adding revisions of sites, the pilots and the pool to a plan. The caller has authorized the plan's actor."""

import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db.models import Max

from poolpolicy.core.condor.classads.literals import quote
from poolpolicy.core.condor.config.check import ConfigFile
from poolpolicy.core.pool.status import clock_gap
from poolpolicy.core.publishing import revisions
from poolpolicy.core.publishing.header import PILOTS, POOL
from poolpolicy.core.publishing.models import Channel, HeldEdit, Revision
from poolpolicy.core.web.errors import ConflictError
from sites.models import Block, Pool, Window
from sites.models.published_policies import read_ahead
from sites.models.shared import CARRIED, RESTORED
from sites.nodes.hardware import gpu_facts
from sites.policy.classes import layout_choices
from sites.policy.codec import content_digest, from_data
from sites.policy.pool import PilotsPolicy, PoolPolicy
from sites.policy.published import Published
from sites.policy.site import SitePolicy
from sites.qos.slurm import check_slurm_files
from sites.render.blocks import block_section, constrained_knobs, negotiator_section
from sites.render.node_file import checked_macros, render_site
from sites.render.overlay import file_digest, with_number, with_overlay
from sites.render.pilots.blocks import with_pilot_blocks
from sites.render.pilots.pilot_file import render_pilot_file
from sites.render.pilots.sections import sections_of
from sites.render.pool_files import PRE_JOB_RANK, checked_schedd_macros, render_negotiator
from sites.render.revision_files import pool_files, site_files
from sites.services.polls.current_slots import current_slots
from sites.services.previews.dated import lost_classes
from sites.services.previews.obstacles import (
    Preflight,
    note_accepted,
    preflight_of_pool,
    preflight_of_sites,
    refuse_unless_accepted,
)
from sites.services.previews.proposals import Affected, Proposal
from sites.services.publishing.audit import audit_revision
from sites.services.publishing.basis import Basis
from sites.services.publishing.moved_nodes import former_sites, policies_in_use
from sites.services.publishing.plan import Plan

PILOT_REVISIONS_KEPT = 20
# The action in the audit log for the same text again, with other blocks.
REPUBLISH = "republish"
# By channel, the facts that say where a policy came from.
Lineage = Mapping[str, Mapping[str, Any]]


def plan_proposal(
    plan: Plan, proposal: Proposal, action: str, reason: str, lineage: Lineage, *, accept_obstacles: bool
) -> list[Revision]:
    made = []
    if proposal.sites:
        made += plan_sites(plan, proposal.sites, action, reason, accept_obstacles=accept_obstacles)
    if proposal.pool:
        made.append(plan_pool(plan, proposal.pool, action, reason, accept_obstacles=accept_obstacles))
    for revision in made:
        revision.facts |= lineage.get(revision.channel_id, {})
    return made


def lineage_of(revision: Revision | None) -> dict[str, Any]:
    return {name: fact for name, fact in (revision.facts if revision else {}).items() if name in (CARRIED, RESTORED)}


def plan_sites(plan: Plan, policies: Affected, action: str, reason: str, *, accept_obstacles: bool) -> list[Revision]:
    """Renders each site's policy anew, and then the files for all pilots."""
    reason, slots, made, planned = revisions.clean_reason(reason), current_slots(), [], dict[str, list[SitePolicy]]()
    if lost := [sentence for _, policy in policies for sentence in lost_classes(policy)]:
        raise ValidationError({"classes": lost})
    read_ahead([site.key for site, _ in policies])
    preflights = preflight_of_sites([policy for _, policy in policies])
    refuse_unless_accepted([o for each in preflights.values() for o in each.new], accept_obstacles=accept_obstacles)
    pauses = {
        block.pk: (block, plan.newest.blocked(block)) for block in plan.newest.blocks if block.kind == Block.Kind.SITE
    }
    known = {"clock_gap": clock_gap(), "rendered_after": Revision.objects.aggregate(last=Max("pk", default=0))["last"]}
    for site, policy in policies:
        _refuse_or_send_held(plan, site.key, policy, f"site {site}")
        facts: dict[str, Any] = known | {"nodes": list(slots.fixed_nodes(site.name))}
        facts |= _noted(plan, site.key, preflights[site.key])
        facts["former_sites"] = former_sites(policy, slots)
        if old := plan.newest.published.get(site.key):
            facts |= gpu_facts(old, policy, slots, site.name, time.time() + known["clock_gap"])
        earlier = policies_in_use(site.key, facts["former_sites"], planned=planned)
        files, macros = site_files(policy, plan.next_number(site.key), earlier), checked_macros(policy, earlier)
        made.append(_add_site(plan, plan.newest, policy, files, macros, facts, action, reason))
        # HTCondor reads only the layout that it takes, so each class's is checked in a file of its own.
        for variant in policy.by_class.values() if layout_choices(policy) else ():
            alone = render_site(variant, 1), tuple(checked_macros(variant))
            plan.checks.append(ConfigFile(f"a layout of site {site}", *alone))
        if planned.keys() & facts["former_sites"]:
            plan.then(_note_rendered_after_plan, made[-1])
        planned[site.key] = [policy]
        if len(made) % 20 == 0:
            plan.note(f"Rendered {len(made):,} of {len(policies):,} sites")
    if made:
        _plan_pilots(plan, [policy for _, policy in policies], reason)
    # The negotiator knows a paused site by its published name and host patterns.
    if outdated := [pk for pk, (block, before) in pauses.items() if plan.newest.blocked(block) != before]:
        plan.then(Block.objects.filter(pk__in=outdated).update, pool_revision=_plan_negotiator(plan, reason))
    return made


def plan_pool(plan: Plan, policy: PoolPolicy, action: str, reason: str, *, accept_obstacles: bool) -> Revision:
    preflight = preflight_of_pool(policy)
    refuse_unless_accepted(preflight.new, accept_obstacles=accept_obstacles)
    _refuse_or_send_held(plan, POOL, policy, "the pool")
    try:
        check_slurm_files(files := pool_files(policy, plan.next_number(POOL)))
    except ValueError as error:
        raise ValidationError(f"Nothing was published: a file for Slurm failed its check. {error}") from error
    revision = _add_pool(plan, plan.newest, policy, files, action, revisions.clean_reason(reason))
    revision.facts = _noted(plan, POOL, preflight)
    plan.checks.append(ConfigFile("the schedd file", revision.files["schedd"], tuple(checked_schedd_macros(policy))))
    return revision


def plan_blocks(plan: Plan, added: Sequence[Block], lifted: Collection[Block], reason: str) -> int:
    """Lays the blocks that are then in force over the stored texts. Returns the pool's revision that goes out."""
    for basis in {plan.cleared, plan.newest}:
        basis.blocks = [block for block in basis.blocks if block not in lifted] + list(added)
    homes = [(block.site.key, block.machine) for block in (*added, *lifted) if block.site]
    has_ban = any(block.user for block in (*added, *lifted))

    def is_concerned(key: str, site: Published) -> bool:
        # A blocked machine may have moved to another site.
        has_block = any(home == key or (machine and home in site.former_sites) for home, machine in homes)
        return (has_block or has_ban) and not site.policy.released

    for key in plan.newest.sites:
        sites = [(basis, basis.published[key]) for basis in plan.bases(key) if key in basis.published]
        for basis, site in sites if any(is_concerned(key, site) for _, site in sites) else ():
            # The text is that revision's, and so is all that was known when it was rendered.
            stored = basis.revisions[key]
            facts = {"pilots_since": stored.number} | stored.facts | {"clock_gap": clock_gap()}
            facts = {name: fact for name, fact in facts.items() if name not in ("warnings", "accepted_obstacles")}
            _add_site(plan, basis, site.policy, stored.files, ["START"], facts, REPUBLISH, reason)
    if any(block.later or not block.machine for block in (*added, *lifted)):
        _plan_paused_pilots(plan, reason)
    return _plan_negotiator(plan, reason)


def _noted(plan: Plan, key: str, preflight: Preflight) -> dict[str, list[str]]:
    """Returns what a revision keeps of its preflight, for its reply and its audit entry."""
    plan.then(note_accepted, key, preflight.new)
    facts = {"warnings": list(preflight.warnings), "accepted_obstacles": list(map(str, preflight.new))}
    return {name: sentences for name, sentences in facts.items() if sentences}


def _refuse_or_send_held(plan: Plan, key: str, policy: SitePolicy | PoolPolicy, subject: str) -> None:
    """A new policy must not take held work along unasked. To publish the held policy itself is to ask for it."""
    if plan.held.pop(key, None) is None:
        return
    has_held_blocks = HeldEdit.objects.filter(model__in=[Block._meta.label_lower, Window._meta.label_lower]).exists()
    if has_held_blocks or plan.newest.revisions[key].digest != content_digest(policy):
        raise ConflictError(
            f"Nothing was published: {subject} has revisions from a read-only server that never went out, and this "
            "one would follow from them. Send or drop them first, at /policy/held/. Drafts keep their edits either way."
        )
    # The pilots' file holds every site, so its hold ends with the last site's.
    if set(plan.held) <= {POOL, PILOTS}:
        plan.held.pop(PILOTS, None)


def _add_site(
    plan: Plan,
    basis: Basis,
    policy: SitePolicy,
    files: dict[str, str],
    macros: list[str],
    facts: dict[str, Any],
    action: str,
    reason: str,
) -> Revision:
    site, previous = basis.sites[policy.key], basis.revisions.get(policy.key)
    blocks = [] if policy.released else basis.blocks_of_site(site.key, facts.get("former_sites", ()))
    files = with_pilot_blocks(
        with_overlay(files, plan.next_number(site.key), {"condor": block_section(blocks)}), blocks
    )
    plan.checks.append(ConfigFile(f"the condor file of site {site}", files["condor"], tuple(macros)))
    # The digest is kept beside the files, which are too large to load for every page that judges a rollout.
    facts = facts | {"file_digest": file_digest(files["condor"])}
    revision = plan.add(basis, site.key, policy, files, reason=reason, facts=facts)
    plan.then(audit_revision, plan.actor, action, site, revision, previous, SitePolicy(site.key, policy.name))
    return revision


def _note_rendered_after_plan(stored: Revision) -> None:
    """Records that a file drew on earlier revisions of its own plan, which had no ids when it was rendered."""
    Revision.objects.filter(pk=stored.pk).update(facts=stored.facts | {"rendered_after": stored.pk - 1})


def _plan_pilots(plan: Plan, changed: list[SitePolicy], reason: str) -> None:
    """Adds the pilots' revision. It has no audit entry, since the sites' entries stand for it."""
    for basis in plan.bases(PILOTS):
        revision = plan.add(basis, PILOTS, *basis.pilots_files(plan.next_number(PILOTS)), reason=reason)
    # HTCondor reads only the part for the pilot's own site, so each is checked there. One is, in the whole file.
    for place, policy in enumerate(changed):
        alone = render_pilot_file(sections_of([(policy, 1)], {}), 1, settings.SITE_ATTRIBUTES)
        text = f"{settings.SITE_ATTRIBUTES[0]} = {quote(policy.name)}\n{alone if place else revision.files['pilots']}"
        plan.checks.append(ConfigFile(f"the pilots file at site {policy.name}", text, ("START",)))
    plan.then(_forget_old_pilots_files)


def _plan_paused_pilots(plan: Plan, reason: str) -> None:
    for basis in plan.bases(PILOTS):
        if stored := basis.stored_pilots():
            files = with_pilot_blocks(with_number(stored.files, plan.next_number(PILOTS)), basis.blocks_of_pool())
            plan.add(basis, PILOTS, from_data(stored.policy, PilotsPolicy), files, reason=reason)
            plan.then(_forget_old_pilots_files)


def _forget_old_pilots_files() -> None:
    """Deletes old pilots' files. They are large, and can be rendered again from the sites' revisions."""
    old = list(revisions.history_of(PILOTS).values_list("pk", flat=True)[PILOT_REVISIONS_KEPT:])
    Revision.objects.filter(pk__in=old).exclude(number=Channel.objects.get(key=PILOTS).cleared).delete()


def _plan_negotiator(plan: Plan, reason: str) -> int:
    """Returns the number of the revision that goes out."""
    first = plan.next_number(POOL)
    for basis in plan.bases(POOL):
        # A block must not send out files that nobody has published.
        stored, policy = basis.revisions.get(POOL), basis.pool_policy
        files = stored.files if stored else {"negotiator": render_negotiator(policy, first)}
        revision = _add_pool(plan, basis, policy, files, REPUBLISH, reason)
        revision.facts = lineage_of(stored)
    # The negotiator must not seem to have a block that is still held.
    held = HeldEdit.objects.filter(model=Block._meta.label_lower).values("object_id")
    plan.then(Block.objects.filter(pk__in=held).update, pool_revision=revision.number)
    return first


def _add_pool(
    plan: Plan, basis: Basis, policy: PoolPolicy, files: dict[str, str], action: str, reason: str
) -> Revision:
    blocks, previous = basis.blocks_of_pool(), basis.revisions.get(POOL)
    section = f"\n{negotiator_section(blocks)}\n" if blocks else ""
    files = with_overlay(files, plan.next_number(POOL), {"negotiator": section})
    macros = (PRE_JOB_RANK, *constrained_knobs(blocks))
    plan.checks.append(ConfigFile("the negotiator file", files["negotiator"], macros))
    revision = plan.add(basis, POOL, policy, files, reason=reason)
    plan.then(audit_revision, plan.actor, action, Pool(), revision, previous, PoolPolicy())
    return revision
