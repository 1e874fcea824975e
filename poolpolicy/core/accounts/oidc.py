"""The exchange with the OpenID Connect provider: the code flow, with PKCE, state and nonce."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from authlib.common.errors import AuthlibBaseError
from authlib.integrations.django_client import OAuth
from django.conf import settings
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from joserfc.errors import JoseError
from requests import RequestException

from poolpolicy.core.accounts.provider import Provider

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 10
# The standard's code for a wrong secret is the first, but Glewlwyd gives the second.
CLIENT_REFUSED = ("invalid_client", "unauthorized_client")


def redirect_to(provider: Provider, request: HttpRequest) -> HttpResponse:
    path = reverse("sign-on-return")
    return_to = settings.PUBLIC_URL + path if settings.PUBLIC_URL else request.build_absolute_uri(path)
    with _failures_worded():
        return _client(provider).authorize_redirect(request, return_to)


def verified_claims(provider: Provider, request: HttpRequest) -> dict[str, Any]:
    """What the provider says of the person whom it sent back."""
    client = _client(provider)
    expected = {"aud": {"essential": True, "value": provider.client_id}, "sub": {"essential": True}}
    with _failures_worded():
        token = client.authorize_access_token(request, claims_options=expected)
        if "id_token" not in token:
            raise AuthlibBaseError("missing_id_token")
        claims = {name: value for name, value in token["userinfo"].items() if value is not None}
        lacking = {provider.groups_claim, provider.name_claim, provider.pool_user_claim} - {"", *claims}
        if lacking and "userinfo_endpoint" in client.server_metadata:
            more = dict(client.userinfo(token=token))
            if more.get("sub") != claims["sub"]:
                raise AuthlibBaseError("userinfo_of_another_subject")
            return more | claims
        return claims


def _client(provider: Provider) -> Any:
    """A new one each time, so that the provider's new keys and addresses need no restart."""
    return OAuth().register(
        "oidc",
        client_id=provider.client_id,
        client_secret=provider.client_secret,
        server_metadata_url=f"{provider.issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={"scope": provider.scopes, "code_challenge_method": "S256", "default_timeout": TIMEOUT_SECONDS},
    )


@contextmanager
def _failures_worded() -> Iterator[None]:
    """Only a failure's code is shown or logged: its details can quote a token."""
    try:
        yield
    except RequestException as error:
        logger.warning("The sign-on provider did not answer: %s", type(error).__name__)
        raise ValidationError(
            f"The sign-on provider did not answer properly ({type(error).__name__}). Try again, or use a password."
        ) from None
    except (AuthlibBaseError, JoseError) as error:
        # Anyone can put a code in a link to us, so it may not be a sentence.
        code = code if (code := str(error.error)).isidentifier() and len(code) < 50 else "refused"
        logger.warning("Single sign-on failed: %s", code)
        if code in CLIENT_REFUSED:
            raise ValidationError(
                f"Single sign-on failed ({code}): the provider does not accept this server. An admin should check "
                "POOLPOLICY_OIDC_CLIENT_ID and POOLPOLICY_OIDC_CLIENT_SECRET against the client's registration."
            ) from None
        raise ValidationError(f"Single sign-on failed ({code}). Try again; if it lasts, tell an admin.") from None
