"""A site's Rollout tab."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from poolpolicy.publishing import delivery
from poolpolicy.web.paging import page_of
from sites.current import current_slots
from sites.models import Site
from sites.site_list import rollout_of


def site_rollout(request: HttpRequest, pk: int) -> HttpResponse:
    site = get_object_or_404(Site, pk=pk)
    rollout = rollout_of(site, current_slots())
    targets = [(target, delivery.progress(target)) for target in delivery.all_targets().filter(channel=site.key)]
    context = {"site": site, "tab": "rollout", "rollout": rollout, "targets": targets}
    return render(request, "sites/rollout.html", context | {"page": page_of(request, rollout.nodes)})
