"""The newest analysis as one account may see it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from django.core.exceptions import ValidationError

from jobs.analysis import Analysis
from jobs.matching.queue import Queue
from jobs.services.answers import Answer
from jobs.services.results import Results
from jobs.why_idle.accounting import FairShare
from jobs.why_idle.discretion import OF_PEOPLE, Discretion, is_one_word, words_beside_people, words_of
from poolpolicy.core.accounts.models import User
from poolpolicy.core.audit.models import Entry
from poolpolicy.core.condor.ads.table import Mask
from poolpolicy.core.condor.classads.syntax import to_new_syntax
from poolpolicy.core.condor.matching.reads import reads_of
from poolpolicy.core.memo import kept_with_first_argument
from sites.models import Block, Group
from sites.models.published_policies import all_published
from sites.policy import submit_names
from sites.policy.effects import user_lists
from sites.policy.identities import VO_PREFIX, is_identity

_OF_POLICY = re.compile(
    r"poolpolicy(?!(site|class|tier)$)\w*|start|rank|requirements|\w*jobid|child\w+|drainreason|is_?owner|preempt\w*|suspend"
)


def analysis_for(results: Results, own: str | None) -> Analysis:
    """`own` is the one HTCondor user whose jobs may be seen, or None for everyone's."""
    return results.analysis if own is None else _own_analysis(results, own)


def discretion_for(results: Results, own: str | None) -> Callable[[str], str]:
    return str if own is None else Discretion(own, *_names(results))


def is_own(own: str, user: str) -> bool:
    """`alice` is Alice of any domain."""
    return bool(own) and own in (user, user.partition("@")[0])


def own_rows(queue: Queue, own: str) -> Mask:
    """Only what a schedd vouches for counts, and not the attribute that pages name people by."""
    return ((queue.ads.strings("User") if "@" in own else queue.owner) == own) & bool(own)


def discreet_answer(answer: Answer, hide: Callable[[str], str]) -> Answer:
    outcome = replace(answer.outcome, headline=hide(answer.outcome.headline), message=hide(answer.outcome.message))
    sites = [
        replace(each, cells=[list(map(hide, some)) for some in each.cells], remedy=hide(each.remedy))
        for each in answer.sites
    ]
    return Answer(outcome, list(map(hide, answer.changes)), sites)


def as_own_job(request: Mapping[str, Any], own: str) -> dict[str, Any]:
    """Returns a job to try as that user's. It may not read or set what names people, or it could test for a name."""
    if not own:
        raise ValidationError("This account has no HTCondor user yet. Ask an admin to set one.")
    if request["user"] != own and not is_own(own, request["user"]) and request["user"] != own.partition("@")[0]:
        raise ValidationError({"user": f"This account can only try jobs of {own}."})
    attributes = request["attributes"]
    for reads in map(reads_of, filter(None, [to_new_syntax(request["requirements"]), *attributes.values()])):
        names = {*map(str.lower, attributes), *reads.names("", "my", "target")}
        closed = [name for name in names if OF_PEOPLE.fullmatch(name) or _OF_POLICY.fullmatch(name)]
        if closed or reads.hidden or reads.evals or reads.in_context:
            raise ValidationError(
                f"This account cannot try a job that uses {min(closed, default='eval() or a whole ad')}."
            )
    return {**request, "user": request["user"] if is_own(own, request["user"]) else own}


def own_shares(results: Results, own: str) -> FairShare:
    """Returns that user's entries, one for each accounting group, and those groups."""
    accounting, users, groups = results.negotiation.accounting, [], set()
    for share in accounting.shares.users:
        within = accounting.groups_of(share.name.partition("@")[0])
        if is_own(own, share.name[len(within[0]) + 1 :] if within else share.name):
            users.append(share)
            groups.update(within)
    return FairShare([accounting.group(name) for name in sorted(groups)], users)


@kept_with_first_argument(64)
def _own_analysis(results: Results, own: str) -> Analysis:
    analysis, hide = results.analysis, Discretion(own, *_names(results))
    visible, outcomes = own_rows(analysis.queue, own), list(analysis.outcomes)
    for index in np.unique(analysis.outcome_of[visible]).tolist():
        outcomes[index] = hide.outcome(outcomes[index])
    return replace(analysis, outcomes=outcomes, visible=visible)


def _names(results: Results) -> tuple[set[str], set[str], set[str]]:
    """Policy may have changed since the poll, so its names are read again when the audit log has grown."""
    return _names_at(results, Entry.objects.values_list("pk", flat=True).first())


@kept_with_first_argument(1)
def _names_at(results: Results, last_entry: int | None) -> tuple[set[str], set[str], set[str]]:
    pool, supply = results.pool, results.analysis.supply
    policies = [each.policy for each in all_published(site.key for site in supply.slots.directory.sites).values()]
    tiers = [tier for policy in policies for tier in policy.all_tiers]
    lists = [*(users for policy in policies for users in user_lists(policy).values()), *(tier.users for tier in tiers)]
    names = [name.rpartition("#")[2].removeprefix(VO_PREFIX) for users in lists for name in users.members]
    names += [
        name for members in Group.objects.values_list("members", flat=True) for name in members if not is_identity(name)
    ]
    names += [*User.objects.values_list("username", flat=True), *Block.objects.values_list("user", flat=True)]
    columns = [pool.slots.column("RemoteUser"), *map(pool.jobs.column, ("Owner", "AcctGroupUser", submit_names.PERSON))]
    names += [text for column in columns for text in column.texts]
    names += [share.name.partition("@")[0].rpartition(".")[2] for share in results.negotiation.accounting.shares.users]
    public = [*supply.slots.by_site, *(value for tier in tiers for value in tier.job_values)]
    # The parts of a longer name, such as a token's subject, are everyday words outside a string.
    people = {word for word in words_of(filter(is_one_word, names)) if not word.isdecimal()}
    parts = words_of(name for name in names if not is_one_word(name))
    return people, words_beside_people(supply.side) | parts, words_of(public)
