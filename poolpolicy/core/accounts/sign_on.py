"""Turning the provider's claims into an account and a role."""

import itertools
import re
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from django.contrib import auth
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest
from django.utils import timezone

from poolpolicy.core.accounts.access import refuse_locked, system_actor
from poolpolicy.core.accounts.models import POOL_USER, Identity, User
from poolpolicy.core.accounts.provider import Provider
from poolpolicy.core.accounts.users import create_user, end_access
from poolpolicy.core.audit.log import record

ACTOR = system_actor("single sign-on")
# Groups are read only at sign-in, so this is how long a removal from one can go unseen.
SESSION_LIFE = timedelta(hours=12)


def sign_on(*, request: HttpRequest, provider: Provider, claims: Mapping[str, Any]) -> None:
    role = provider.role_of(_groups_in(claims, provider.groups_claim))
    subject = {"issuer": claims["iss"], "subject": str(claims["sub"])}
    name = str(claims.get(provider.name_claim) or claims.get("email") or claims["sub"])
    with transaction.atomic():
        # Never by name or e-mail, which people can often choose at the provider.
        user = User.objects.select_for_update().filter(pk__in=Identity.objects.filter(**subject).values("user")).first()
        if role is None:
            _shut_out(user, name)
        elif user is None:
            user = create_user(actor=ACTOR, username=_free_name(name), role=role)
            Identity.objects.create(user=user, **subject)
        else:
            _give_role(user, role)
        if user and role and provider.pool_user_claim:
            _give_pool_user(user, claims.get(provider.pool_user_claim))
    if role is None or user is None:
        raise ValidationError(
            f"The provider knows you as {name}, but its “{provider.groups_claim}” claim names no group that has a "
            "role here. Ask an admin which group to join."
        )
    if not user.is_active:
        raise ValidationError(f"The account {user.username} is deactivated. An admin can reactivate it.")
    refuse_locked(user)
    auth.login(request, user)
    request.session.set_expiry(timezone.now() + SESSION_LIFE)
    record(actor=user, action="sign-in", kind="user", name=user.username, reason="By single sign-on")


def _groups_in(claims: Mapping[str, Any], name: str) -> list[str]:
    """A claim that is missing or unreadable says nothing of the person's groups, so it changes no account."""
    claim = claims.get(name)
    if claim is None:
        raise ValidationError(
            f"The provider's reply is missing the “{name}” claim, so your role is unknown. If you are in no group, "
            "ask an admin which to join. Otherwise an admin should have the provider send the claim, and check "
            "POOLPOLICY_OIDC_SCOPES and POOLPOLICY_OIDC_GROUPS_CLAIM."
        )
    # Some providers send a lone group as a string.
    groups = claim if isinstance(claim, list) else [claim]
    if not all(isinstance(group, str) for group in groups):
        raise ValidationError(
            f"The provider's “{name}” claim is not a list of names, so your role is unknown. "
            "An admin should check POOLPOLICY_OIDC_GROUPS_CLAIM."
        )
    return groups


def _give_role(user: User, role: str) -> None:
    before, user.role = {"role": user.role}, role
    user.save(update_fields=["role"])
    record(actor=ACTOR, action="update", kind="user", name=user.username, before=before, after={"role": role})


def _give_pool_user(user: User, claim: object) -> None:
    name = claim if isinstance(claim, str) and re.fullmatch(POOL_USER, claim) else ""
    before, user.pool_user = {"pool_user": user.pool_user}, name
    user.save(update_fields=["pool_user"])
    record(actor=ACTOR, action="update", kind="user", name=user.username, before=before, after={"pool_user": name})


def _shut_out(user: User | None, name: str) -> None:
    audited = user.username if user else _free_name(name)
    record(actor=ACTOR, action="sign-in-failed", kind="user", name=audited, reason="In no group that has a role")
    if user:
        end_access(actor=ACTOR, user=user, reason="In no group that has a role")


def _free_name(wanted: str) -> str:
    stem = re.sub(r"[^\w.@+-]+", "-", User.normalize_username(wanted))[:140]
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    # "admin" is kept for the local account that works when the provider does not.
    return next(n for n in names if n.lower() != "admin" and not User.objects.filter(username__iexact=n).exists())
