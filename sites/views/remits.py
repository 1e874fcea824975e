"""The pages that limit coordinators to sites."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse

from poolpolicy.core.accounts.access import require, signed_in_user
from poolpolicy.core.accounts.models import Role, User
from poolpolicy.core.publishing.forms import DraftForm
from poolpolicy.core.publishing.pages import edit_page
from sites.models import Remit, Site


class RemitForm(DraftForm):
    user = forms.ModelChoiceField(User.objects.exclude(role=Role.ADMIN))
    sites = forms.ModelMultipleChoiceField(
        Site.objects.all(), to_field_name="key", required=False, widget=forms.CheckboxSelectMultiple
    )

    class Meta:
        model = Remit
        fields = ("user", "blocks_only")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["sites"] = self.instance.sites

    def values(self) -> dict[str, Any]:
        values = super().values()
        values["site_keys"] = sorted(site.key for site in values.pop("sites"))
        return values


def remit_index(request: HttpRequest) -> HttpResponse:
    require(signed_in_user(request), Role.ADMIN)
    return render(request, "policy/remits.html", {"remits": Remit.objects.select_related("user")})


def remit_page(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    require(signed_in_user(request), Role.ADMIN)
    return edit_page(request, RemitForm, get_object_or_404(Remit, pk=pk) if pk else Remit(), back=reverse("remits"))
