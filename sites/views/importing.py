"""The page that imports a factory's files."""

from functools import partial

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from poolpolicy.core.accounts.access import signed_in_user
from poolpolicy.core.publishing import drafts
from poolpolicy.core.publishing.pages import attempt
from poolpolicy.core.web.refusals import errors_on
from sites.models import FactoryEntry, Site
from sites.services.importing import forget_entry, import_factory


class FilesInput(forms.FileInput):
    allow_multiple_selected = True


class ImportForm(forms.Form):
    file = forms.Field(
        label="Factory files",
        widget=FilesInput({"accept": ".xml,application/xml,text/xml"}),
        help_text="The XML files with the factory's entries, up to 8 MB in all.",
    )
    vo = forms.CharField(
        required=False,
        max_length=500,
        label="Only for the VO",
        help_text="As in GLIDEIN_Supported_VOs, such as CMS, or CMS, CMSGPU. Left empty, every entry is taken.",
    )


def import_page(request: HttpRequest) -> HttpResponse:
    """An htmx POST is a dry run."""
    actor, done = signed_in_user(request), None
    form = ImportForm(request.POST, request.FILES) if request.method == "POST" else ImportForm()
    if form.is_valid():
        files = [(file.name, file.read()) for file in sorted(form.cleaned_data["file"], key=str)]
        with errors_on(form):
            done = import_factory(
                actor=actor, files=files, vo=form.cleaned_data["vo"], dry_run="HX-Request" in request.headers
            )
    return render(
        request, "sites/import.html", {"form": form, "done": done, "may_edit": drafts.may_edit(actor, Site())}
    )


@require_POST
def forget(request: HttpRequest, pk: int) -> HttpResponse:
    entry = get_object_or_404(FactoryEntry, pk=pk)
    attempt(request, partial(forget_entry, actor=signed_in_user(request), entry=entry), f"Forgot entry {entry}.")
    return redirect(entry.site)
