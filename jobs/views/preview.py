"""The fragment of an editor that shows a draft's impact on the queue."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST

from jobs.services.previews import impact_on_queue
from poolpolicy.core.publishing.forms import DraftForm
from sites.services.previews.affected_sites import affected_by


@require_POST
def impact_fragment(request: HttpRequest, pk: int, form_class: type[DraftForm]) -> HttpResponse:
    """Takes the editor's fields, and saves nothing. Without them, as for a viewer, it previews the stored draft."""
    stored = get_object_or_404(form_class._meta.model, pk=pk)
    draft = form_class(request.POST, instance=stored).candidate() if "name" in request.POST else stored
    return render(request, "jobs/impact.html", {"impact": impact_on_queue(affected_by(draft)) if draft else None})
