"""The fragments that show what a draft, or the nodes' own START, does to the queue."""

from typing import Any

from django.core.exceptions import ValidationError
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST

from jobs.preview.qos import classify
from jobs.services import results
from jobs.services.previews import impact_on_queue, own_starts
from poolpolicy.core.publishing.forms import DraftForm
from poolpolicy.core.web.dates import DatedForm, MomentField
from sites.forms.drafts import ChoiceForm
from sites.models import Pool, Site
from sites.services.polls.current_slots import current_slots
from sites.services.polls.site_list import rollout_of
from sites.services.previews.proposals import Proposal, of_drafts, of_rollback, proposal_of


class AsAtForm(DatedForm):
    at = MomentField(required=False, label="As at", help_text="Left empty, at any time from now on.")


@require_POST
def impact_fragment(request: HttpRequest, pk: int, form_class: type[DraftForm]) -> HttpResponse:
    """Takes the editor's fields, and saves nothing. Without them, as for a viewer, it previews the stored draft."""
    stored = get_object_or_404(form_class._meta.model, pk=pk)
    is_typed = any(name in request.POST for name in form_class.base_fields)
    draft = form_class(request.POST, instance=stored).candidate() if is_typed else stored
    without_own_start = "without_own_start" in request.POST
    proposal = proposal_of(draft) if draft else Proposal([])
    has_own = isinstance(stored, Site) and any(node.own_start for node in rollout_of(stored, current_slots()).nodes)
    return _impact(request, proposal, has_own=has_own, without=without_own_start)


def impact_of_drafts(request: HttpRequest) -> HttpResponse:
    chosen = ChoiceForm(request.GET)
    sites, pool = (chosen.cleaned_data["sites"], chosen.cleaned_data["pool"]) if chosen.is_valid() else ([], False)
    return _impact(request, of_drafts(list(sites), Pool.load() if pool else None))


def impact_of_rollback(request: HttpRequest, number: int, model: Any, pk: int = 1) -> HttpResponse:
    try:
        return _impact(request, of_rollback(get_object_or_404(model, pk=pk), number))
    except ValidationError:
        raise Http404 from None


def _impact(request: HttpRequest, proposal: Proposal, *, has_own: bool = False, without: bool = False) -> HttpResponse:
    as_at = AsAtForm(request.POST)
    at = as_at.cleaned_data["at"] if as_at.is_valid() else None
    context = {
        "impact": impact_on_queue(proposal.sites, without_own_start=without, at=at),
        "as_at": as_at if request.POST and any(policy.windows for _, policy in proposal.sites) else None,
        "has_own": has_own,
        "without": without,
    }
    classified = classify(results.latest().pool, proposal.pool) if proposal.pool else None
    return render(request, "jobs/impact.html", context | {"classified": classified, "policy": proposal.pool})


def own_starts_fragment(request: HttpRequest, pk: int) -> HttpResponse:
    return render(request, "jobs/own_starts.html", {"remaining": own_starts(get_object_or_404(Site, pk=pk))})
