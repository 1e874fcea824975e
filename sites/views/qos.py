"""The QoS pages."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse

from poolpolicy.core.publishing.pages import edit_page
from poolpolicy.core.web.fields import MinutesField
from sites.forms.drafts import QosForm
from sites.models import Pool, Qos
from sites.models.published_policies import published_pool_policy
from sites.qos.table import axis_of, qos_cautions
from sites.qos.verdict import judge, time_range
from sites.services.polls.pool_rollout import pool_rollout


class CheckForm(forms.Form):
    user = forms.CharField(max_length=400)
    minutes = MinutesField(label="Time", required=False)
    qos = forms.CharField(label="Class", required=False, max_length=400)
    gpu = forms.BooleanField(label="Asks for a GPU", required=False)


def qos_index(request: HttpRequest) -> HttpResponse:
    draft, published = Pool.load().policy(), published_pool_policy()
    form, axis, ids = CheckForm(request.GET or None), axis_of(draft), dict(Qos.objects.values_list("name", "id"))
    classes = sorted(draft.classes, key=lambda qos: (qos.kind == "any", qos.kind, not qos.automatic, qos.max_minutes))
    context = {
        "lines": [(qos, ids.get(qos.name), time_range(qos), axis.bar(qos)) for qos in classes],
        "axis": axis,
        "cautions": qos_cautions(draft),
        "published": published,
        "rollout": pool_rollout(),
        "pending": draft != published,
        "form": form,
        "verdict": judge(draft, **form.cleaned_data) if form.is_valid() else None,
    }
    return render(request, "policy/qos.html", context)


def qos_page(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    return edit_page(request, QosForm, get_object_or_404(Qos, pk=pk) if pk else Qos(kind="cpu"), back=reverse("qos"))
