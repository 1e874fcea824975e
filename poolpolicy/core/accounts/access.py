"""Who may do what."""

from django.contrib.auth.models import AnonymousUser
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest

from poolpolicy.core.accounts.models import Role, User

# The actor of a change that a command makes.
COMMAND_LINE = "command line"


def require(actor: User | AnonymousUser, role: str) -> None:
    if not isinstance(actor, User) or not actor.is_active:
        raise PermissionDenied(f"This needs the {role} role. Sign in with an active account that has it.")
    if not actor.has_role(role):
        raise PermissionDenied(
            f"This needs the {role} role, and {actor.username} has the {actor.role} role. "
            "An admin can change that on the Accounts page."
        )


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
