"""The page that sets a site's nodes up to pull their policy."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.http.request import split_domain_port
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from poolpolicy.core.accounts.access import signed_in_user
from poolpolicy.core.publishing import pull_tokens
from poolpolicy.core.publishing.addresses import is_loopback
from poolpolicy.core.publishing.models import PullToken
from sites.models import Site
from sites.services.delivery.targets import issue_pull_token

FILE = "condor"


class PullTokenForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="Who will hold it, such as “rack 12”. Nodes can share one.")


@never_cache
def pulling_page(request: HttpRequest, pk: int) -> HttpResponse:
    # An archived site's tokens still read its neutral file, and can be revoked here.
    site = get_object_or_404(Site if request.method == "POST" else Site.with_archived, pk=pk)
    form = PullTokenForm(request.POST if request.method == "POST" else None)
    secret = None
    if form.is_valid():
        # Shown in this response, since a redirect would have to store the secret on the way.
        _, secret = issue_pull_token(actor=signed_in_user(request), site=site, file=FILE, **form.cleaned_data)
        form = PullTokenForm()
    shown = {
        "form": form,
        "secret": secret,
        "is_plain_http": not request.is_secure() and not is_loopback(split_domain_port(request.get_host())[0]),
        "script_url": request.build_absolute_uri(reverse("pull-script")),
        "file_url": request.build_absolute_uri(reverse("pull", args=[site.key, FILE])),
    }
    return render(request, "policy/target_pulling.html", _tokens_of(site) | shown)


def token_list(request: HttpRequest, pk: int) -> HttpResponse:
    context = _tokens_of(get_object_or_404(Site, pk=pk)) | {"elsewhere": True}
    return render(request, "policy/target_pull_tokens.html", context)


@require_POST
def revoke(request: HttpRequest, pk: int, token: int) -> HttpResponse:
    site = get_object_or_404(Site.with_archived, pk=pk)
    revoked = get_object_or_404(PullToken, pk=token, channel=site.key)
    pull_tokens.revoke(actor=signed_in_user(request), token=revoked)
    messages.success(request, f"The token {revoked.name} is revoked. Its nodes keep the policy that they have.")
    return redirect("site-pulling", pk)


def _tokens_of(site: Site) -> dict[str, Any]:
    return {"site": site, "tokens": PullToken.objects.filter(channel=site.key)}
