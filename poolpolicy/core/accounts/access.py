"""Who may do what."""

import getpass
import os
from typing import TypeVar

from django.contrib.auth.models import AnonymousUser
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest

from poolpolicy.core.accounts.models import Role, User

# No account can have a space in its name, so none can pass for a command in the audit log.
_COMMAND_LINE = "command line"

V = TypeVar("V")


def require(actor: User | AnonymousUser, role: str) -> None:
    if not isinstance(actor, User) or not actor.is_active:
        raise PermissionDenied(f"This needs the {role} role. Sign in with an active account that has it.")
    if not actor.has_role(role):
        raise PermissionDenied(
            f"This needs the {role} role, and {actor.username} has the {actor.role} role. "
            "An admin can change that on the Accounts page."
        )
    if role == Role.COORDINATOR and actor.blocks_only:
        raise PermissionDenied(f"{actor.username} may block and lift, and change nothing else. Ask an admin.")


def open_to_users(view: V) -> V:
    """Marks a page or an API view that shows the role `user` only what is theirs. Every other is closed to it."""
    view.is_open_to_users = True  # type: ignore[attr-defined]
    return view


def refuse_closed_view(user: User, view: object) -> None:
    if not user.is_viewer and not getattr(view, "is_open_to_users", False):
        raise PermissionDenied(f"{user.username} has the user role, which sees only its own jobs and usage.")


def only_of(request: HttpRequest) -> str | None:
    """Returns the one HTCondor user whose data may be shown, "" for nobody, or None for everyone."""
    user = signed_in_user(request)
    return None if user.is_viewer else user.own_name


def refuse_locked(user: User) -> None:
    if user.locked:
        raise ValidationError(
            f"The account {user.username} is locked since a restore. "
            f"On the server, the command `confirm {user.username}` unlocks it."
        )


def signed_in_user(request: HttpRequest) -> User:
    if not isinstance(request.user, User):
        raise PermissionDenied("Sign in first.")
    return request.user


def system_actor(name: str) -> User:
    """An unsaved admin, for changes made by commands and the demo."""
    return User(username=name, role=Role.ADMIN)


def command_actor() -> User:
    """Returns an unsaved admin that is named after the system user who runs the command."""
    try:
        name = getpass.getuser()
    except (KeyError, OSError):
        # A container may run under a user id that has no name.
        name = f"uid {os.getuid()}"
    return system_actor(f"{name[:100]} ({_COMMAND_LINE})")


def is_command(actor: str) -> bool:
    return _COMMAND_LINE in actor
