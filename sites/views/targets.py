"""The pages for targets."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse

from poolpolicy.core.publishing.files import FILE_NAMES, PILOT_FILES, POOL_FILES, SITE_FILES
from poolpolicy.core.publishing.forms import DraftForm
from poolpolicy.core.publishing.models import PullToken, Target
from poolpolicy.core.publishing.pages import edit_page
from poolpolicy.core.publishing.progress import all_targets, progress_of
from sites.models import Site
from sites.models.fields import NamesWidget
from sites.services.delivery.targets import channel_for


class TargetForm(DraftForm):
    site = forms.ModelChoiceField(Site.objects.all(), required=False, empty_label="The pool", label="Policy of")
    file = forms.ChoiceField(
        choices=[
            (title, [(name, f"{name} ({FILE_NAMES[name]})") for name in names])
            for title, names in {"Of a site": SITE_FILES, "Of the pool": POOL_FILES + PILOT_FILES}.items()
        ]
    )
    hosts = forms.CharField(
        required=False,
        widget=NamesWidget,
        help_text="Each as [user@]host[:port], with commas, spaces or line breaks between.",
    )
    field_order = ["site", "file"]
    field_for = {"channel": "site"}

    class Meta:
        model = Target
        fields = tuple(name for name in Target.data_fields if name != "channel")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial.setdefault("site", Site.objects.filter(key=self.instance.channel_id).first())

    def values(self) -> dict[str, Any]:
        values = super().values()
        # The page hides the other kinds' fields, and still sends what was typed in them.
        values |= {name: "" for name, kind in Target.kind_of_field.items() if kind != values["kind"]}
        values["hosts"] = values["hosts"].split()
        return {"channel": channel_for(values.pop("site"), values["file"], "file")} | values


def target_index(request: HttpRequest) -> HttpResponse:
    targets = [(target, progress_of(target)) for target in all_targets()]
    sites = {site.key: site for site in Site.objects.all()}
    lines = [(target, progress, sites.get(target.channel_id)) for target, progress in targets]
    archived = Site.with_archived.filter(archived=True, key__in=PullToken.objects.values("channel"))
    return render(request, "policy/targets.html", {"lines": lines, "archived": archived})


def target_page(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    target = get_object_or_404(Target, pk=pk) if pk else Target()
    initial = {"site": request.GET["site"]} if "site" in request.GET else {"file": POOL_FILES[0]}
    return edit_page(
        request,
        TargetForm,
        target,
        template="policy/target.html",
        back=reverse("targets"),
        then=_page_showing_delivery,
        initial=None if pk else initial,
        context={"target": target, "progress": progress_of(target) if pk else None},
    )


def _page_showing_delivery(target: Target) -> str:
    site = Site.objects.filter(key=target.channel_id).first()
    return site.url_of_page("rollout") if site else reverse("targets")
