"""Pages for signing in, for one's own account, and for admins."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import RedirectURLMixin
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.decorators import method_decorator
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST
from django.views.generic import FormView, View

from poolpolicy.core.accounts import oidc, throttle, tokens, users
from poolpolicy.core.accounts.access import open_to_users, require, signed_in_user
from poolpolicy.core.accounts.forms import NewUserForm, PasswordForm, SignInForm, TokenForm
from poolpolicy.core.accounts.models import SIGN_ON_TOKEN_DAYS, Role, Token, User
from poolpolicy.core.accounts.provider import Provider
from poolpolicy.core.accounts.sign_in import sign_in
from poolpolicy.core.accounts.sign_on import sign_on
from poolpolicy.core.web.refusals import errors_as_messages, errors_on


@method_decorator([login_not_required, never_cache], name="dispatch")
class SignIn(RedirectURLMixin, FormView):
    form_class = SignInForm
    template_name = "accounts/sign_in.html"
    next_page = "/"

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        return super().get_context_data(**context, offers_sign_on=bool(settings.OIDC_PROVIDER))

    def form_valid(self, form: SignInForm) -> HttpResponse:
        with errors_on(form):
            user = sign_in(request=self.request, **form.cleaned_data)
            response = super().form_valid(form)
            throttle.remember_browser(response, user)
            return response
        return self.form_invalid(form)


@method_decorator([login_not_required, never_cache], name="dispatch")
class StartSignOn(RedirectURLMixin, View):
    """A link, not a form: the content security policy lets no form lead to another host."""

    next_page = "/"

    def get(self, request: HttpRequest) -> HttpResponse:
        provider = _provider()
        request.session["after_sign_on"] = self.get_success_url()
        with errors_as_messages(request):
            return oidc.redirect_to(provider, request)
        return redirect("sign-in")


@login_not_required
@never_cache
@require_GET
def finish_sign_on(request: HttpRequest) -> HttpResponse:
    provider, destination = _provider(), request.session.pop("after_sign_on", "/")
    with errors_as_messages(request):
        sign_on(request=request, provider=provider, claims=oidc.verified_claims(provider, request))
        return HttpResponseRedirect(destination)
    return redirect("sign-in")


def _provider() -> Provider:
    if settings.OIDC_PROVIDER is None:
        raise Http404
    return settings.OIDC_PROVIDER


@open_to_users
@never_cache
def account(request: HttpRequest) -> HttpResponse:
    user = signed_in_user(request)
    password_form = PasswordForm(request.POST if "old_password" in request.POST else None)
    token_form = TokenForm(request.POST if "name" in request.POST else None)
    secret = None
    if password_form.is_valid():
        with errors_on(password_form):
            typed = password_form.cleaned_data
            users.change_password(user=user, old_password=typed["old_password"], new_password=typed["new_password"])
            update_session_auth_hash(request, user)
            messages.success(request, "Your password is changed, and you are signed out everywhere else.")
            return redirect("account")
    if token_form.is_valid():
        # Shown in this response, since a redirect would have to store the secret on the way.
        with errors_on(token_form):
            secret = tokens.issue_token(actor=user, user=user, **token_form.cleaned_data)
            token_form = TokenForm()
    context = {"password_form": password_form, "token_form": token_form, "secret": secret, "tokens": user.tokens.all()}
    return render(request, "accounts/account.html", context | {"sign_on_token_days": SIGN_ON_TOKEN_DAYS})


@open_to_users
@require_POST
def revoke_token(request: HttpRequest, pk: int) -> HttpResponse:
    actor = signed_in_user(request)
    token = get_object_or_404(Token, pk=pk)
    tokens.revoke_token(actor=actor, token=token)
    messages.success(request, f"The token {token.name} is revoked.")
    return redirect("account" if token.user_id == actor.pk else "accounts")


@never_cache
def accounts(request: HttpRequest) -> HttpResponse:
    actor = signed_in_user(request)
    require(actor, Role.ADMIN)
    form = NewUserForm(request.POST or None)
    if form.is_valid():
        with errors_on(form), transaction.atomic():
            user = users.create_user(actor=actor, **form.cleaned_data)
            return _accounts_page(request, owner=user, password=users.reset_password(actor=actor, user=user))
    return _accounts_page(request, form=form)


@require_POST
def update_account(request: HttpRequest, pk: int) -> HttpResponse:
    actor = signed_in_user(request)
    active = {"yes": True, "no": False}.get(request.POST.get("active", ""))
    user = get_object_or_404(User, pk=pk)
    with errors_as_messages(request):
        user = users.update_user(
            actor=actor,
            user=user,
            role=request.POST.get("role"),
            active=active,
            pool_user=request.POST.get("pool_user"),
        )
        messages.success(
            request, f"{user.username} has the {user.role} role{'' if user.is_active else ', deactivated'}."
        )
    return redirect("account" if user == actor and not user.is_admin else "accounts")


@never_cache
@require_POST
def reset_password(request: HttpRequest, pk: int) -> HttpResponse:
    actor = signed_in_user(request)
    user = get_object_or_404(User, pk=pk)
    with errors_as_messages(request):
        return _accounts_page(request, owner=user, password=users.reset_password(actor=actor, user=user))
    return redirect("accounts")


def _accounts_page(request: HttpRequest, **context: Any) -> HttpResponse:
    defaults = {
        "form": NewUserForm(),
        "accounts": User.objects.select_related("identity"),
        "roles": Role.choices,
        "tokens": Token.objects.select_related("user__identity"),
    }
    return render(request, "accounts/accounts.html", defaults | context)
