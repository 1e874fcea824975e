"""Showing a service's refusal on the page that asked for the change."""

from collections.abc import Iterator
from contextlib import contextmanager

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest

from poolpolicy.core.web.errors import NoChangeError, RefusalError


@contextmanager
def errors_on(form: forms.BaseForm) -> Iterator[None]:
    """A refusal ends the block, and goes beside its field if the form has that field."""
    try:
        yield
    except ValidationError as error:
        for name, texts in ValidationError(error.update_error_dict({})).message_dict.items():
            form.add_error(name if name in form.fields else None, ValidationError(texts))
    except RefusalError as error:
        form.add_error(None, str(error))


@contextmanager
def errors_as_messages(request: HttpRequest) -> Iterator[None]:
    """A refusal ends the block, and shows at the top of the next page."""
    try:
        yield
    except NoChangeError as error:
        messages.info(request, str(error))
    except (ValidationError, RefusalError) as error:
        messages.error(request, " ".join(getattr(error, "messages", [str(error)])))
