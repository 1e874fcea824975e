"""Bearer tokens for the REST API."""

from typing import Any

from drf_spectacular import authentication
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication, SessionAuthentication
from rest_framework.exceptions import AuthenticationFailed, PermissionDenied
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request

from poolpolicy.core.accounts.access import refuse_closed_view
from poolpolicy.core.accounts.bearer import note_use
from poolpolicy.core.accounts.models import SIGN_ON_TOKEN_DAYS, Token, User
from poolpolicy.core.accounts.tokens import find_token


class BearerAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, Token] | None:
        words = request.headers.get("Authorization", "").split()
        if not words:
            return None
        if len(words) != 2 or words[0].lower() != "bearer":
            raise AuthenticationFailed("Send the token as 'Authorization: Bearer TOKEN'.")
        token = find_token(words[1])
        if token is None:
            raise AuthenticationFailed("This token is unknown or was revoked. Create one on your account page.")
        if token.expired:
            raise AuthenticationFailed(
                f"This token expired on {token.expires:%Y-%m-%d}. Create another on your account page."
            )
        if not token.user.is_active:
            raise AuthenticationFailed("This token's account is deactivated.")
        if token.locked:
            raise AuthenticationFailed(
                f"This token is locked since a restore. On the server, the command `confirm {token.prefix}` unlocks it."
            )
        if token.user.tokens_paused:
            raise AuthenticationFailed(
                f"This token is paused, since {token.user.username} has not signed in for {SIGN_ON_TOKEN_DAYS} days. "
                "Sign in by single sign-on, and it works again."
            )
        # Checked here, since a view that sets its own permission classes would drop a check made there.
        view = (request.parser_context or {}).get("view")
        if token.read_only and request.method not in SAFE_METHODS and not getattr(view, "changes_nothing", False):
            raise PermissionDenied("This token is read-only. To make changes, create one that is not.")
        refuse_closed_view(token.user, view)
        note_use(token)
        return token.user, token

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = BearerAuthentication
    name = "token"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class RoleSessionAuthentication(SessionAuthentication):
    def authenticate(self, request: Request) -> Any:
        if found := super().authenticate(request):
            refuse_closed_view(found[0], (request.parser_context or {}).get("view"))
        return found


class SessionScheme(authentication.SessionScheme):
    target_class = "poolpolicy.core.accounts.authentication.RoleSessionAuthentication"
