"""The site list, adoption, and a site's Policy tab."""

import json
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from poolpolicy.core.accounts.access import require, signed_in_user
from poolpolicy.core.accounts.models import Role
from poolpolicy.core.memo import while_unchanged
from poolpolicy.core.publishing import drafts
from poolpolicy.core.publishing.models import Revision
from poolpolicy.core.publishing.pages import attempt, edit_page
from poolpolicy.core.units import count, size
from poolpolicy.core.web.csv_export import csv_response
from poolpolicy.core.web.refusals import errors_on
from poolpolicy.core.web.tables import wants_csv
from sites.forms.drafts import LimitedSiteForm, NewSiteForm, SiteForm, TierChoiceForm
from sites.models import Site, Tier, Window
from sites.models.remit import remit_of
from sites.nodes.census import Members, Suggestion, members_of, suggestions
from sites.nodes.classes import tests_of
from sites.nodes.membership import NO_SITE
from sites.services.adopting import adopt_all
from sites.services.polls import site_list
from sites.services.polls.current_slots import current_slots
from sites.services.polls.inventory import drawings_for, nodes_and_entries
from sites.services.previews.reviews import review_of
from sites.services.previews.unpublished_changes import pending_drafts
from sites.services.publishing.publish_drafts import publish_site
from sites.views.editor import editor_page


@while_unchanged()
def site_index(request: HttpRequest) -> HttpResponseBase:
    sites, slots = list(Site.objects.select_related("tier")), current_slots()
    shown = [
        site for site in sites if not (tier := request.GET.get("tier")) or tier in [str(each.pk) for each in site.tiers]
    ]
    if label := request.GET.get("label", ""):
        shown = [site for site in shown if site.has_label(label)]
    if wants_csv(request):
        return _export(site_list.managed_lines(shown, slots))
    context = {
        "labels": sorted({each.casefold(): each for site in sites for each in site.labels}.values(), key=str.casefold),
        "may_add": drafts.may_edit(signed_in_user(request), Site()),
        "has_sites": bool(sites),
        "managed": site_list.managed_lines(shown, slots),
        "unmanaged": site_list.unmanaged_lines(sites, slots),
        "tiers": list(Tier.objects.all()),
    }
    return render(request, "sites/index.html", context)


def _export(lines: list[site_list.SiteLine]) -> HttpResponseBase:
    header = ("site", "tier", "revision", "pending", "released", "nodes_current", "nodes", "slots", "busy_cores")
    rows = [
        (
            line.name,
            line.site.tier.name,
            rollout.revision,
            line.pending,
            line.released,
            rollout.nodes_current,
            rollout.nodes_total,
            line.slots,
            line.busy_cores,
        )
        for line in lines
        if line.site and (rollout := line.rollout)
    ]
    return csv_response("sites.csv", header, rows)


@require_POST
def change_tier(request: HttpRequest, pk: int) -> HttpResponse:
    site, actor = get_object_or_404(Site, pk=pk), signed_in_user(request)
    site.authorize(actor)
    (data := request.POST.copy())["sites"] = str(pk)
    if (form := TierChoiceForm(data)).is_valid():
        with errors_on(form):
            form.submit(actor)
    if "HX-Request" not in request.headers:
        return redirect("sites")
    [line] = site_list.managed_lines([get_object_or_404(Site, pk=pk)], current_slots())
    return render(request, "sites/line.html", {"line": line, "tiers": Tier.objects.all(), "errors": form.errors})


@require_POST
def change_tiers(request: HttpRequest) -> HttpResponse:
    if "review" in request.POST:
        # A site that is released must not come back under policy because every site was ticked.
        pending = {str(draft.pk) for draft, _ in pending_drafts() if isinstance(draft, Site)}
        if not (chosen := [pk for pk in request.POST.getlist("sites") if pk in pending]):
            messages.info(request, "There is nothing to publish: no ticked site has a pending draft.")
            return redirect("sites")
        return redirect(reverse("pending-review", query={"sites": chosen}))
    actor, form = signed_in_user(request), TierChoiceForm(request.POST)
    require(actor, Role.COORDINATOR)
    if not form.is_valid():
        messages.error(request, "Tick at least one site, and choose a tier.")
        return redirect("sites")
    sites, tier = form.cleaned_data["sites"], form.cleaned_data["tier"]
    done = f"Put {count(len(sites), 'site')} in tier {tier}. No machine changes until they are published."
    if not attempt(request, lambda: form.submit(actor), done):
        return redirect("sites")
    return redirect(reverse("pending-review", query={"sites": [site.pk for site in sites]}))


@require_POST
def adopt(request: HttpRequest) -> HttpResponse:
    done = adopt_all(actor=signed_in_user(request))
    messages.success(request, f"Adopted {count(len(done.sites), 'site')}. No machine changes until they are published.")
    for sentence in done.skipped[:10]:
        messages.warning(request, f"Not adopted: {sentence}")
    return redirect("sites")


def new_site(request: HttpRequest) -> HttpResponse:
    """Adds a site, or adopts one that the pool shows."""
    adopted = request.GET.get("adopt", "")
    context = {"adopted": adopted, "present": site_list.present_expressions(current_slots(), adopted)}
    return edit_page(
        request,
        NewSiteForm,
        Site(),
        template="sites/new.html",
        back=reverse("sites"),
        then=Site.get_absolute_url,
        initial={"name": "" if adopted == NO_SITE else adopted},
        context=context,
    )


def site_policy(request: HttpRequest, pk: int) -> HttpResponse:
    site = get_object_or_404(Site.with_archived.select_related("tier"), pk=pk)
    # The audit log still links here.
    if site.archived:
        return redirect("site-history", pk)
    context = {
        "site": site,
        "windows": Window.live().filter(site=site),
        "present": site_list.present_expressions(current_slots(), site.name),
    }
    form = SiteForm if remit_of(signed_in_user(request)) is None else LimitedSiteForm
    return editor_page(
        request, form, site, template="sites/policy.html", preview=_preview, publish=_publish, context=context
    )


def _preview(site: Site) -> dict[str, Any]:
    policy, nodes = (review := review_of(site)).proposal.sites[0][1], nodes_and_entries(site)
    by_gpus = {each.name for each in policy.classes if each.test.min_gpus}

    def by_hosts(members: Members) -> str:
        values = {"name": members.name, "hosts": ", ".join(members.hosts_with_gpus), "min_gpus": ""}
        return json.dumps(values) if members.name in by_gpus and members.hosts_with_gpus else ""

    def values_of(each: Suggestion) -> str:
        memory = size(each.test.min_memory_mb) if each.test.min_memory_mb else ""
        return json.dumps({"name": each.name, "min_gpus": each.test.min_gpus or "", "min_memory_mb": memory})

    return vars(review) | {
        "drawings": drawings_for(site, policy),
        "resource_text": policy.layout.resource_slots,
        "members": [(each, by_hosts(each)) for each in members_of(policy, nodes)],
        "suggested": [(each, values_of(each)) for each in suggestions(tests_of(policy), nodes)],
    }


def _publish(site: Site, **options: Any) -> tuple[str, list[Revision]]:
    revision = publish_site(site=site, **options)
    return f"Published {revision} of {site}.", [revision]
