"""The fragments that show what a draft, or the nodes' own START, does to the queue."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST

from jobs.services.previews import impact_on_queue, own_starts
from poolpolicy.core.publishing.forms import DraftForm
from sites.models import Site
from sites.services.polls.current_slots import current_slots
from sites.services.polls.site_list import rollout_of
from sites.services.previews.affected_sites import affected_by


@require_POST
def impact_fragment(request: HttpRequest, pk: int, form_class: type[DraftForm]) -> HttpResponse:
    """Takes the editor's fields, and saves nothing. Without them, as for a viewer, it previews the stored draft."""
    stored = get_object_or_404(form_class._meta.model, pk=pk)
    draft = form_class(request.POST, instance=stored).candidate() if "name" in request.POST else stored
    without_own_start = "without_own_start" in request.POST
    impact = impact_on_queue(affected_by(draft), without_own_start=without_own_start) if draft else None
    has_own = isinstance(stored, Site) and any(node.own_start for node in rollout_of(stored, current_slots()).nodes)
    return render(request, "jobs/impact.html", {"impact": impact, "has_own": has_own, "without": without_own_start})


def own_starts_fragment(request: HttpRequest, pk: int) -> HttpResponse:
    return render(request, "jobs/own_starts.html", {"remaining": own_starts(get_object_or_404(Site, pk=pk))})
