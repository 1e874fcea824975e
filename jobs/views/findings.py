"""The list of findings, and its buttons."""

from functools import partial

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from jobs.services.checks import KINDS, block_machines
from poolpolicy.core.accounts.access import signed_in_user
from poolpolicy.core.findings.life_cycle import acknowledge
from poolpolicy.core.findings.models import Finding
from poolpolicy.core.publishing.pages import attempt
from poolpolicy.core.units import listed
from poolpolicy.core.web.fields import choices_of
from poolpolicy.core.web.paging import page_of


class FindingFilter(forms.Form):
    state = forms.CharField(required=False, widget=forms.Select(choices=[("", "Not resolved"), *Finding.State.choices]))
    kind = forms.CharField(required=False, widget=forms.Select(choices=choices_of(KINDS)))


def finding_index(request: HttpRequest) -> HttpResponse:
    (form := FindingFilter(request.GET)).is_valid()
    state, kind = (form.cleaned_data.get(name, "") for name in ("state", "kind"))
    findings = Finding.worst_first(*([state] if state else [Finding.State.OPEN, Finding.State.ACKNOWLEDGED]))
    page = page_of(request, findings.filter(kind=kind) if kind else findings, 50)
    return render(request, "jobs/findings.html", {"form": form, "page": page})


@require_POST
def act_on_finding(request: HttpRequest, pk: int) -> HttpResponse:
    actor, finding = signed_in_user(request), get_object_or_404(Finding.objects.exclude(state=""), pk=pk)
    if "block" in request.POST:
        done = f"Blocked {listed(finding.machines)} for a day. It is enforced once the pool shows it."
        return redirect(
            "blocks" if attempt(request, partial(block_machines, actor=actor, finding=finding), done) else "findings"
        )
    note = request.POST.get("note", "")
    attempt(
        request,
        partial(acknowledge, actor=actor, finding=finding, note=note),
        "Acknowledged. It still resolves by itself.",
    )
    return redirect("findings")
