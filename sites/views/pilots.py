"""The page that sets pilots up to get policy."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from poolpolicy.core.accounts.access import signed_in_user
from poolpolicy.core.publishing import pull_tokens, revisions
from poolpolicy.core.publishing.header import PILOTS
from poolpolicy.core.publishing.models import PullToken
from sites.models import Site
from sites.models.published_policies import all_published
from sites.render.pilots.forms import not_carried
from sites.services.delivery.targets import issue_pull_token
from sites.views.pulling import PullTokenForm

FILE = "pilots"
_PULLED = {FILE: "The HTCondor file, for GlideinWMS", "pilots-pyglidein": "The hook, for pyglidein"}


class PilotTokenForm(PullTokenForm):
    file = forms.ChoiceField(choices=list(_PULLED.items()))


@never_cache
def pilots_page(request: HttpRequest) -> HttpResponse:
    form = PilotTokenForm(request.POST if request.method == "POST" else None)
    context: dict[str, Any] = {"form": form, "revision": revisions.history_of(PILOTS).first()}
    if form.is_valid():
        _, context["secret"] = issue_pull_token(actor=signed_in_user(request), site=None, **form.cleaned_data)
        context["form"] = PilotTokenForm()
    sites = list(Site.objects.all())
    published = all_published(site.key for site in sites)
    policies = [(site, published[site.key].policy) for site in sites if site.key in published]
    context |= {
        "lines": [(site, not_carried(policy)[FILE]) for site, policy in policies if not policy.released],
        "tokens": PullToken.objects.filter(channel=PILOTS),
        "file_urls": [request.build_absolute_uri(reverse("pull", args=[PILOTS, file])) for file in _PULLED],
    }
    return render(request, "policy/pilots.html", context)


@require_POST
def revoke(request: HttpRequest, pk: int) -> HttpResponse:
    pull_tokens.revoke(actor=signed_in_user(request), token=get_object_or_404(PullToken, pk=pk, channel=PILOTS))
    return redirect("pilots")
