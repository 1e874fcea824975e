"""The Overview, the slot map, a user's page and the search box."""

from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from jobs.capacity.core_states import STATE_TITLES, core_states
from jobs.services import results
from jobs.services.attention import concerns
from jobs.services.first_run import first_steps
from jobs.services.people import person_called
from jobs.services.samples import SPANS, figures_of
from jobs.services.search import MAX_OF_A_KIND, could_be_user, may_be_cut, search
from poolpolicy.core.accounts.access import only_of, open_to_users
from poolpolicy.core.findings.models import Finding
from sites.forms.drafts import SiteFilter


@open_to_users
def overview(request: HttpRequest) -> HttpResponse:
    if only_of(request) is not None:
        return user_page(request)
    analysis = results.latest().analysis
    context = {
        "figures": figures_of(analysis),
        "concerns": concerns(analysis),
        "steps": (steps := first_steps()),
        "next_step": next((step for step in steps if not step.is_done), None),
        "spans": SPANS,
        "span": request.GET["span"] if request.GET.get("span") in SPANS else "day",
        # The banner says which daemons are silent.
        "findings": Paginator(Finding.worst_first(Finding.State.OPEN).exclude(kind="silent"), 8).page(1),
        "acknowledged": Finding.objects.filter(state=Finding.State.ACKNOWLEDGED).count(),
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


@open_to_users
def user_page(request: HttpRequest) -> HttpResponse:
    own = only_of(request)
    if not (name := request.GET.get("name", "").strip() if own is None else own):
        if own is None:
            raise Http404
        raise PermissionDenied("This account has no HTCondor user yet. Ask an admin to set one on the Accounts page.")
    return render(request, "jobs/user.html", {"person": person_called(results.latest(), name, own)})


def search_page(request: HttpRequest) -> HttpResponse:
    text = request.GET.get("q", "").strip()[:300]
    found = search(results.latest(), text) if text else []
    if len(found) == 1:
        return redirect(found[0].url)
    context = {"text": text, "found": found, "could_be_user": could_be_user(text)}
    return render(request, "jobs/search.html", context | {"most": MAX_OF_A_KIND if may_be_cut(found) else 0})


def _key(totals: dict[str, int]) -> list[tuple[str, str, int]]:
    return [(state, STATE_TITLES[state], cores) for state, cores in totals.items() if cores]
