"""The Rollout tabs of a site and of the pool."""

from functools import partial

import numpy as np
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render

from poolpolicy.core.accounts.access import signed_in_user
from poolpolicy.core.publishing.drafts import may_edit
from poolpolicy.core.publishing.pages import attempt
from poolpolicy.core.publishing.progress import all_targets, progress_of
from poolpolicy.core.web.paging import page_of
from poolpolicy.core.web.tables import export, sorted_rows, wants_csv
from sites.models import Pool, Site
from sites.nodes.rollout import RolloutNode
from sites.services.polls.current_slots import current_slots
from sites.services.polls.pool_rollout import pool_rollout
from sites.services.polls.site_list import rollout_of
from sites.services.polls.vanished import dismiss_schedd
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
        return export(
            "rollout", nodes, ("name", "machine", "state", "revision", "detail", "retires", "own_start", "node_class")
        )
    return render(request, "sites/rollout.html", context | {"page": page_of(request, nodes)})


def pool_rollout_page(request: HttpRequest) -> HttpResponse:
    actor = signed_in_user(request)
    if request.method == "POST":
        name = request.POST.get("name", "")
        attempt(request, partial(dismiss_schedd, actor=actor, name=name), f"Dismissed schedd {name}.")
        return redirect(request.path)
    context = {"rollout": pool_rollout(), "may_edit": may_edit(actor, Pool.load())}
    return render(request, "policy/pool_rollout.html", context)


def _column(nodes: list[RolloutNode], name: str) -> np.ndarray:
    return np.array([getattr(node, name) or 0 for node in nodes])
