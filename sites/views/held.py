"""The page of what is held back: changes made on a read-only server, and deliveries after a restore."""

from functools import partial

from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from poolpolicy.core.accounts.access import signed_in_user
from poolpolicy.core.publishing import holds
from poolpolicy.core.publishing.pages import attempt
from sites.services.delivery import held, restored


def held_page(request: HttpRequest) -> HttpResponse:
    actor = signed_in_user(request)
    if request.method == "POST":
        digest = request.POST.get("digest")
        decisions = {
            "send": (partial(held.send, digest=digest), "The held changes are on their way."),
            "drop": (partial(held.drop, digest=digest), "Dropped. Drafts keep their edits: see Pending changes."),
            "resume": (partial(restored.resume), "Deliveries have resumed."),
        }
        if (decision := decisions.get(request.POST.get("decision", ""))) is None:
            raise BadRequest("Choose send, drop or resume.")
        attempt(request, partial(decision[0], actor=actor, reason=request.POST.get("reason", "")), decision[1])
        return redirect("held")
    context: dict[str, object] = {"tab": "targets", "hide_holds": True}
    if holds.has_trials():
        trials = held.trials()
        context |= {"trials": trials, "may_decide": trials.may_decide(actor)}
    if holds.awaits_comparison():
        context |= {"restored": True, "comparisons": restored.comparisons(), "unknown": restored.unknown_sites()}
    return render(request, "policy/held.html", context)
