"""Limits on guessing passwords, counted in the database so that every process sees them."""

import ipaddress
import secrets
from datetime import timedelta

from django.conf import settings
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.crypto import salted_hmac

from poolpolicy.core.accounts.models import Guess, User

WINDOW_MINUTES = 5
MAX_FAILURES = 10
MAX_FAILURES_OF_ADDRESS = 30
MAX_FAILURES_OF_ACCOUNT = 100
KNOWN_BROWSER_LIFE = timedelta(days=365)


def count_guess(request: HttpRequest, username: str, account: User | None) -> Guess:
    """Counts first and asks after, so that guesses made at once cannot all slip under a limit."""
    Guess.objects.filter(time__lt=timezone.now() - timedelta(minutes=WINDOW_MINUTES)).delete()
    browser = _known_browser(request, account) if account else None
    guess = Guess.objects.create(name=_digest(username), source=browser or _address(request))
    of_name, of_source = Guess.objects.filter(name=guess.name), Guess.objects.filter(source=guess.source)
    limits = [(of_name & of_source, MAX_FAILURES, "for this account from here")]
    # Strangers' guesses never count against a browser that has signed in to the account before.
    if not browser:
        limits += [(of_source, MAX_FAILURES_OF_ADDRESS, "from here"), (of_name, MAX_FAILURES_OF_ACCOUNT, "for it")]
    for guesses, limit, whose in limits:
        if guesses.count() > limit:
            guess.delete()
            raise ValidationError(
                f"Sign-in to this account is paused after {limit} wrong passwords {whose}. "
                f"Try again in {WINDOW_MINUTES} minutes, or from a browser where you have signed in before."
            )
    return guess


def forgive(guess: Guess) -> None:
    Guess.objects.filter(name=guess.name, source=guess.source).delete()


def forgive_account(account: User) -> None:
    Guess.objects.filter(name=_digest(account.username)).delete()


def remember_browser(response: HttpResponse, account: User) -> None:
    response.set_signed_cookie(
        _cookie_name(account),
        secrets.token_hex(16),
        salt=account.get_session_auth_hash(),
        max_age=KNOWN_BROWSER_LIFE,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Strict",
    )


def _known_browser(request: HttpRequest, account: User) -> str | None:
    """A new password forgets every browser."""
    salt = account.get_session_auth_hash()
    return request.get_signed_cookie(_cookie_name(account), None, salt=salt, max_age=KNOWN_BROWSER_LIFE)


def _cookie_name(account: User) -> str:
    return f"{settings.SESSION_COOKIE_NAME}_known_{account.pk}"


def _address(request: HttpRequest) -> str:
    # Only the last entry is our proxy's own word; the client may have written the rest.
    forwarded = request.headers.get("X-Forwarded-For", "").rpartition(",")[2].strip() if settings.PUBLIC_URL else ""
    try:
        address = ipaddress.ip_address(forwarded or request.META.get("REMOTE_ADDR", ""))
    except ValueError:
        return "unknown"
    if isinstance(address, ipaddress.IPv6Address):
        # One IPv6 host can use a whole /64.
        return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))
    return str(address)


def _digest(username: str) -> str:
    # The name may be a password, typed in the wrong box.
    return salted_hmac("sign-in guess", username.lower(), algorithm="sha256").hexdigest()
