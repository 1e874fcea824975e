"""A site's Rollout tab."""

from functools import partial

import numpy as np
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, render

from poolpolicy.core.accounts.access import signed_in_user
from poolpolicy.core.publishing.drafts import may_edit
from poolpolicy.core.publishing.progress import all_targets, progress_of
from poolpolicy.core.web.paging import page_of
from poolpolicy.core.web.tables import export, sorted_rows, wants_csv
from sites.models import Site
from sites.nodes.rollout import RolloutNode
from sites.services.polls.current_slots import current_slots
from sites.services.polls.site_list import rollout_of
from sites.services.publishing.retire_site import why_not_archived


def site_rollout(request: HttpRequest, pk: int) -> HttpResponseBase:
    site = get_object_or_404(Site, pk=pk)
    rollout = rollout_of(site, current_slots())
    targets = [(target, progress_of(target)) for target in all_targets().filter(channel=site.key)]
    context = {"site": site, "rollout": rollout, "targets": targets}
    context |= {"obstacle": why_not_archived(site), "may_edit": may_edit(signed_in_user(request), site)}
    nodes = [node for node in rollout.nodes if request.GET.get("state", "") in ("", node.state)]
    columns = {name: partial(_column, nodes, name) for name in ("name", "state", "revision")}
    nodes = [nodes[row] for row in sorted_rows(request, np.arange(len(nodes)), columns)]
    if wants_csv(request):
        return export("rollout", nodes, ("name", "machine", "state", "revision", "detail", "retires"))
    return render(request, "sites/rollout.html", context | {"page": page_of(request, nodes)})


def _column(nodes: list[RolloutNode], name: str) -> np.ndarray:
    return np.array([getattr(node, name) or 0 for node in nodes])
