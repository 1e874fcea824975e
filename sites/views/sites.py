"""The site list, adoption, and a site's Policy tab."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from poolpolicy.core.accounts.access import require, signed_in_user
from poolpolicy.core.accounts.models import Role
from poolpolicy.core.publishing import drafts
from poolpolicy.core.publishing.models import Revision
from poolpolicy.core.publishing.pages import attempt, edit_page
from poolpolicy.core.units import count
from sites.forms.drafts import BulkTierForm, NewSiteForm, SiteForm, SiteTierForm
from sites.models import Site, Tier
from sites.models.group import all_groups
from sites.nodes.membership import NO_SITE
from sites.services.polls import site_list
from sites.services.polls.current_slots import current_slots
from sites.services.polls.inventory import drawings_for
from sites.services.previews.unpublished_changes import pending_site
from sites.services.previews.warnings import advice_on
from sites.services.publishing.publish_drafts import publish_site
from sites.views.editor import editor_page


def site_index(request: HttpRequest) -> HttpResponse:
    sites, slots = list(Site.objects.select_related("tier")), current_slots()
    shown = [site for site in sites if request.GET.get("tier", "") in ("", str(site.tier_id))]
    context = {
        "managed": site_list.managed_lines(shown, slots),
        "unmanaged": site_list.unmanaged_lines(sites, slots),
        "tiers": list(Tier.objects.all()),
    }
    return render(request, "sites/index.html", context)


@require_POST
def change_tier(request: HttpRequest, pk: int) -> HttpResponse:
    form = SiteTierForm(request.POST, instance=get_object_or_404(Site, pk=pk))
    site = form.submit(signed_in_user(request)) or form.instance
    if "HX-Request" not in request.headers:
        return redirect("sites")
    [line] = site_list.managed_lines([site], current_slots())
    return render(request, "sites/line.html", {"line": line, "tiers": Tier.objects.all(), "errors": form.errors})


@require_POST
def change_tiers(request: HttpRequest) -> HttpResponse:
    actor, form = signed_in_user(request), BulkTierForm(request.POST)
    require(actor, Role.COORDINATOR)
    if not form.is_valid():
        messages.error(request, "Tick at least one site, and choose a tier.")
        return redirect("sites")
    sites, tier = form.cleaned_data["sites"], form.cleaned_data["tier"]
    done = f"Put {count(len(sites), 'site')} in tier {tier}. No machine changes until they are published."
    attempt(request, lambda: drafts.save_all(actor=actor, drafts=sites, values={"tier": tier}), done)
    return redirect(tier.get_absolute_url())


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
    context = {"site": site, "present": site_list.present_expressions(current_slots(), site.name)}
    return editor_page(
        request, SiteForm, site, template="sites/policy.html", preview=_preview, publish=_publish, context=context
    )


def _preview(site: Site) -> dict[str, Any]:
    policy = site.policy(all_groups())
    return {
        "pending": pending_site(policy),
        "advice": advice_on(site, [(site, policy)]),
        "drawings": drawings_for(site, policy.layout),
        "resource_text": policy.layout.resource_slots,
    }


def _publish(site: Site, **options: Any) -> tuple[str, list[Revision]]:
    revision = publish_site(site=site, **options)
    return f"Published {revision} of {site}.", [revision]
