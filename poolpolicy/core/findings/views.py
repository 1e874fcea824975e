"""The pages on which admins set webhooks."""

from functools import partial

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache

from poolpolicy.core.accounts.access import signed_in_user
from poolpolicy.core.findings.models import EVENTS, Webhook
from poolpolicy.core.findings.sending import send_test
from poolpolicy.core.publishing.forms import form_of
from poolpolicy.core.publishing.pages import attempt, edit_page
from poolpolicy.core.web.paging import page_of


class WebhookForm(form_of(Webhook)):  # type: ignore[misc]
    events = forms.MultipleChoiceField(
        choices=[(each, each) for each in EVENTS], widget=forms.CheckboxSelectMultiple, initial=EVENTS, required=False
    )


@never_cache
def webhook_index(request: HttpRequest) -> HttpResponse:
    Webhook().authorize(actor := signed_in_user(request))
    form = WebhookForm(request.POST or None, instance=Webhook())
    # The secret is shown in this response, since a redirect would have to store it on the way.
    added = form.submit(actor) if form.is_bound else None
    lines = [(each, each.messages.defer("body").first()) for each in Webhook.objects.all()]
    context = {"form": WebhookForm(instance=Webhook()) if added else form, "added": added, "lines": lines}
    return render(request, "policy/webhooks.html", context)


def webhook_page(request: HttpRequest, pk: int) -> HttpResponse:
    Webhook().authorize(actor := signed_in_user(request))
    webhook = get_object_or_404(Webhook, pk=pk)
    if "test" in request.POST:
        attempt(
            request,
            partial(send_test, actor=actor, webhook=webhook),
            "Queued a test message. The log shows how it goes.",
        )
        return redirect(webhook)
    context = {"page": page_of(request, webhook.messages.defer("body"), 20)}
    return edit_page(
        request, WebhookForm, webhook, template="policy/webhook.html", back=reverse("webhooks"), context=context
    )
