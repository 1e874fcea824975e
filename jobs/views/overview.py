"""The Overview, the slot map, a user's page and the search box."""

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone

from jobs.capacity.core_states import STATE_TITLES, core_states
from jobs.services import results
from jobs.services.answers import own_starts_for, user_called
from jobs.services.attention import concerns
from jobs.services.samples import SPANS, figures_of
from jobs.services.search import could_be_user, search
from sites.forms.drafts import SiteFilter
from sites.models import Block, Site
from sites.models.published_policies import all_published, published_pool_policy
from sites.policy.identities import TOKEN_PREFIX
from sites.policy.who import Who
from sites.qos.verdict import time_range
from sites.rules.standing import standing


def overview(request: HttpRequest) -> HttpResponse:
    analysis = results.latest().analysis
    context = {
        "figures": figures_of(analysis),
        "concerns": concerns(analysis),
        "has_sites": Site.objects.exists(),
        "spans": SPANS,
        "span": request.GET["span"] if request.GET.get("span") in SPANS else "day",
        # They are in the list of concerns.
        "hide_pool_problems": True,
    }
    return render(request, "jobs/overview.html", context)


def slot_map(request: HttpRequest) -> HttpResponse:
    states = core_states(results.latest().analysis)
    form = SiteFilter(request.GET, states.slots)
    wanted = states.slots.site_called(form.cleaned_data.get("site", ""))
    names = [name for name in states.slots.by_site if wanted in ("", name)]
    sites = [(name, _key(states.totals(states.slots.of_site(name)))) for name in names]
    data = {"states": list(STATE_TITLES.items()), "sites": {name: states.machines(name) for name in names}}
    return render(request, "jobs/map.html", {"form": form, "sites": sites, "data": data})


def user_page(request: HttpRequest) -> HttpResponse:
    name, latest = request.GET.get("name", "").strip(), results.latest()
    if not name:
        raise Http404
    analysis, user = latest.analysis, user_called(latest, name)
    sites = list(Site.objects.all())
    published = all_published(site.key for site in sites)
    pauses = {
        block.site_id: f"The site is {block.sentence}."
        for block in Block.active().filter(machine="", user="")
        if not block.is_upcoming
    }
    blocks = [block for block in Block.active().exclude(user="") if Who.of(block.user).holds(user)]
    ban = next((f"This user is {block.sentence}." for block in blocks if not block.max_cores), "")
    groups, own_starts = analysis.groups(analysis.select(owner=name)), own_starts_for(latest, user)
    context = {
        "name": name,
        "blocks": blocks,
        # The entry of a user list that fits this person best.
        "entry": next((each for each in getattr(user, "identities", ()) if each.startswith(TOKEN_PREFIX)), user),
        "sites": [
            (
                site,
                standing(
                    published[site.key].policy.at(timezone.now().timestamp()),
                    user,
                    ban or pauses.get(site.pk, ""),
                    own_starts.get(site.name),
                ),
            )
            for site in sites
            if site.key in published
        ],
        "classes": [(q, time_range(q)) for q in published_pool_policy().classes if q.users.holds(user)],
        "groups": [(group, analysis.job(group.example)) for group in groups[:20]],
        "claimed": len(analysis.supply.slots.select(user=name)),
    }
    return render(request, "jobs/user.html", context)


def search_page(request: HttpRequest) -> HttpResponse:
    text = request.GET.get("q", "").strip()[:300]
    found = search(results.latest(), text) if text else []
    if len(found) == 1:
        return redirect(found[0].url)
    return render(request, "jobs/search.html", {"text": text, "found": found, "could_be_user": could_be_user(text)})


def _key(totals: dict[str, int]) -> list[tuple[str, str, int]]:
    return [(state, STATE_TITLES[state], cores) for state, cores in totals.items() if cores]
