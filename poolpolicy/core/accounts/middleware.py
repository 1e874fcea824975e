"""Keeps every page behind sign-in."""

from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import is_valid_path, reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django_htmx.http import HttpResponseClientRedirect
from django_htmx.middleware import HtmxDetails

from poolpolicy.core.accounts.access import refuse_closed_view
from poolpolicy.core.accounts.models import User
from poolpolicy.core.web.outages import failure


class SignInRequiredMiddleware(LoginRequiredMiddleware):
    """API views are exempt: they authenticate by themselves, and answer 401."""

    def process_view(self, request: HttpRequest, view_func: Any, view_args: Any, view_kwargs: Any) -> Any:
        if getattr(view_func, "login_required", True) and isinstance(request.user, User):
            refuse_closed_view(request.user, view_func)
        return super().process_view(request, view_func, view_args, view_kwargs)

    def handle_no_permission(self, request: HttpRequest, view_func: Callable[..., Any]) -> HttpResponse:  # type: ignore[override]
        htmx = HtmxDetails(request)
        if not htmx and request.method in ("GET", "HEAD"):
            return super().handle_no_permission(request, view_func)
        if not htmx:
            has_page = hasattr(getattr(view_func, "view_class", None), "get")
            return redirect_to_login(_form_page(request) or (request.get_full_path() if has_page else "/"))
        # htmx would follow a plain redirect, and swap the sign-in page into the middle of the old one.
        sign_in = redirect_to_login(htmx.current_url_abs_path or settings.LOGIN_REDIRECT_URL)
        return HttpResponseClientRedirect(sign_in.url, status=401)

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        """A browser that returns to the address of a form's answer, as after a sign-in, gets the page above it."""
        if (
            response.status_code == 405
            and request.method == "GET"
            and request.headers.get("Sec-Fetch-Mode") == "navigate"
        ):
            above = (f"{path}/".replace("//", "/") for path in PurePosixPath(request.path).parents)
            return redirect(next(filter(is_valid_path, above)))
        return response


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    """For CSRF_FAILURE_VIEW. Only a form of our own pages is offered for sending again."""
    if not (page := _form_page(request)) or "HX-Request" in request.headers:
        cause = "This form was sent from another site, or from an earlier sign-in. Open its page again."
        return render(request, "403.html", {"exception": cause}, status=403)
    if request.path == reverse(settings.LOGIN_URL):
        return redirect(page)
    if not request.user.is_authenticated:
        return redirect_to_login(page)
    return failure(request, "Nothing was changed: you have signed in again since this form was opened.", 403)


def _form_page(request: HttpRequest) -> str:
    """Returns the address of the page of ours that the request came from, or ""."""
    page = (
        urlsplit(referer)
        if url_has_allowed_host_and_scheme(referer := request.headers.get("Referer", ""), request.get_host())
        else None
    )
    is_ours = page and page.netloc and is_valid_path(page.path)
    return page._replace(scheme="", netloc="").geturl() if page and is_ours else ""
