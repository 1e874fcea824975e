"""A site's Rollout tab."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from poolpolicy.accounts.access import signed_in_user
from poolpolicy.publishing import delivery
from poolpolicy.publishing.drafts import may_edit
from poolpolicy.web.paging import page_of
from sites.current import current_slots
from sites.models import Site
from sites.release import why_not_archived
from sites.site_list import rollout_of


def site_rollout(request: HttpRequest, pk: int) -> HttpResponse:
    site = get_object_or_404(Site, pk=pk)
    rollout = rollout_of(site, current_slots())
    targets = [(target, delivery.progress(target)) for target in delivery.all_targets().filter(channel=site.key)]
    context = {"site": site, "tab": "rollout", "rollout": rollout, "targets": targets}
    context |= {"obstacle": why_not_archived(site), "may_edit": may_edit(signed_in_user(request), site)}
    nodes = [node for node in rollout.nodes if request.GET.get("state", "") in ("", node.state)]
    return render(request, "sites/rollout.html", context | {"page": page_of(request, nodes)})
