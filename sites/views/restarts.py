"""The part of a site's Rollout tab that asks for restarts, and shows them."""

from django import forms
from django.db.models import Case, When
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from poolpolicy.core.accounts.access import signed_in_user
from poolpolicy.core.publishing.drafts import may_edit
from poolpolicy.core.publishing.forms import AcceptObstaclesField
from poolpolicy.core.publishing.revisions import MAX_REASON
from poolpolicy.core.web.refusals import errors_on
from sites.models import Restart, Site
from sites.services import restarts
from sites.services.polls.current_slots import current_slots

ROWS_SHOWN = 25


class RestartForm(forms.Form):
    reason = forms.CharField(label="Reason for the restart", max_length=MAX_REASON)
    nodes = forms.CharField(
        label="Only these nodes",
        required=False,
        help_text="Names, with spaces or commas between them. Leave it empty for every node that needs a restart.",
    )
    accept_obstacles = AcceptObstaclesField()

    def clean_nodes(self) -> list[str] | None:
        return self.cleaned_data["nodes"].replace(",", " ").split() or None


def site_restarts(request: HttpRequest, pk: int) -> HttpResponse:
    actor, site = signed_in_user(request), get_object_or_404(Site, pk=pk)
    form = RestartForm(request.POST if request.method == "POST" else None, prefix="restart")
    if form.is_bound:
        site.authorize(actor)
    if form.is_valid():
        with errors_on(form):
            restarts.request_restart(actor=actor, site=site, **form.cleaned_data)
            form = RestartForm(prefix="restart")
    # Of one request for many nodes, those that need attention must be among the rows shown.
    urgency = Case(When(state=Restart.State.FAILED, then=0), When(state=Restart.State.RESTARTED, then=2), default=1)
    needed = restarts.needing_restart(site, current_slots())
    context = {
        "site": site,
        "form": form,
        "may_restart": may_edit(actor, site),
        "unavailable": restarts.why_unavailable(),
        "needed": len(needed),
        "obstacles": form.errors.get("accept_obstacles", [])[:-1] or restarts.restart_obstacles(site, needed),
        "restarts": Restart.objects.filter(site=site).order_by("-time", urgency, "node")[:ROWS_SHOWN],
        "total": Restart.objects.filter(site=site).count(),
    }
    return render(request, "sites/restarts.html", context)
