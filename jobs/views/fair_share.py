"""The Fair share page."""

import numpy as np
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from jobs.forms.pages import NameFilter
from jobs.models import View
from jobs.services import results
from jobs.why_idle.accounting import ROOT_GROUP
from jobs.why_idle.outcome import Reason
from poolpolicy.core.web.paging import page_of

LIMITS_SHOWN = 20
_LIMITS = (Reason.GROUP_QUOTA, Reason.CEILING, Reason.CONCURRENCY_LIMIT, Reason.SCHEDD_LIMIT, Reason.COOL_DOWN)


def fair_share_page(request: HttpRequest) -> HttpResponse:
    latest = results.latest()
    analysis, accounting = latest.analysis, latest.negotiation.accounting
    shares, text = accounting.shares, request.GET.get("name", "").strip().casefold()
    groups = [
        (group, any(quota.cores - quota.used < 1 for quota in accounting.quotas_of(group.name)))
        for group in shares.groups
        if group.name != ROOT_GROUP and text in group.name.casefold()
    ]
    users = [(place, user) for place, user in accounting.ranked.values() if text in user.name.casefold()]
    held_back = analysis.groups(np.flatnonzero(analysis.where(lambda found: found.reason in _LIMITS)))
    limits = [group for group in held_back if text in group.outcome.headline.casefold()][:LIMITS_SHOWN]
    context = {"limits": limits, "groups": groups, "page": page_of(request, users), "views": View.objects.all()}
    return render(request, "jobs/fair_share.html", context | {"form": NameFilter(request.GET)})
