"""Filters and tags that every template has."""

import re
import shlex
from datetime import datetime
from typing import Any

from django import forms, template
from django.http import HttpRequest
from django.utils import timezone
from django.utils.html import escape, format_html
from django.utils.safestring import mark_safe

from poolpolicy.core import units

register = template.Library()

REFRESH_SECONDS = 5
FOLD_AT = 200
_TONES = {"never": "bad", "no": "bad", "waiting": "info", "matches": "good", "yes": "good", "no_slot_needed": "plain"}


@register.filter
def size(megabytes: float | None) -> str:
    return "" if megabytes is None else units.size(megabytes)


@register.filter
def duration(seconds: float | None) -> str:
    return "" if seconds is None else units.duration(seconds)


@register.filter
def number(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}"


@register.filter
def count(value: float, noun: str) -> str:
    return units.count(value, noun)


@register.filter
def when(moment: datetime | None) -> str:
    """How long ago or ahead, with the exact time on hover."""
    if moment is None:
        return ""
    seconds = (timezone.now() - moment).total_seconds()
    words = f"{units.duration(seconds)} ago" if seconds > -1 else f"in {units.duration(-seconds)}"
    exact = f"{timezone.localtime(moment):%Y-%m-%d %H:%M:%S %Z}"
    return format_html('<time datetime="{}" title="{}">{}</time>', moment.isoformat(), exact, words)


@register.filter
def exact(moment: datetime) -> str:
    """The day and time in the reader's zone."""
    shown = f"{timezone.localtime(moment):%a %Y-%m-%d %H:%M %Z}"
    return format_html('<time datetime="{}" class="text-nowrap">{}</time>', moment.isoformat(), shown)


@register.filter
def hours(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if value >= 100 or not value else f"{value:,.3g}"


@register.filter
def tone(answer: str) -> str:
    """The colour of a verdict, or of whether a user may run."""
    return _TONES.get(answer, "warn")


@register.filter
def words(code: str) -> str:
    return code.replace("_", " ")


@register.filter
def shell_word(text: str) -> str:
    return shlex.quote(text)


@register.filter
def sentence(text: str) -> str:
    """Text in which `this` is code."""
    return mark_safe(re.sub("`([^`]*)`", r"<code>\1</code>", escape(text)))


@register.filter
def rollback_url(draft: Any, number: int) -> str:
    return draft.url_of_page("rollback", number)


@register.filter
def folded(text: str) -> str:
    """A long sentence, such as a list of names, shows its start until it is opened."""
    if len(text) <= 2 * FOLD_AT:
        return text
    cut = text.rfind(" ", 0, FOLD_AT) + 1
    return format_html('<details class="folded"><summary>{}</summary>{}</details>', text[:cut], text[cut:])


@register.filter
def diff_lines(diff: str) -> list[tuple[str, str]]:
    return [({"+": "added", "-": "removed"}.get(line[:1], ""), line) for line in diff.splitlines()]


@register.filter
def control(field: forms.BoundField) -> str:
    """A form field's widget, in the stylesheet's classes."""
    style = {"checkbox": "form-check-input", "select": "form-select"}.get(field.widget_type, "form-control")
    if field.use_fieldset:
        style = ""
    if field.widget_type == "select" and isinstance(field.field, forms.CharField) and field.value():
        # A filter that came with a link must show, even if it is none of the usual choices.
        widget: Any = field.field.widget
        if all(field.value() != value for value, _ in widget.choices):
            widget.choices = [*widget.choices, (field.value(), field.value())]
    classes = [style, field.field.widget.attrs.get("class", ""), "is-invalid" if field.errors else ""]
    return field.as_widget(attrs={"class": " ".join(filter(None, classes))})


@register.simple_tag(takes_context=True)
def live(context: dict[str, Any], seconds: int = REFRESH_SECONDS) -> str:
    """Attributes for the one region of a page that refreshes by itself."""
    request: HttpRequest = context["request"]
    return format_html(
        'id="live" hx-get="{}" hx-trigger="every {}s" hx-select="#live" hx-select-oob="#pool-status"'
        ' hx-swap="morph" hx-disinherit="*"',
        request.get_full_path(),
        seconds,
    )


@register.simple_tag(takes_context=True)
def filters(context: dict[str, Any]) -> str:
    """Attributes for a form that filters the live region, and keeps its filters in the URL."""
    request: HttpRequest = context["request"]
    return format_html(
        'method="get" hx-get="{}" hx-trigger="input delay:300ms, submit" hx-target="#live" hx-select="#live"'
        ' hx-swap="outerHTML" hx-replace-url="true" hx-sync="#live:replace" role="search"',
        request.path,
    )


@register.inclusion_tag("parts/sort.html", takes_context=True)
def sortable(context: dict[str, Any], column: str, title: str, numeric: bool = False) -> dict[str, Any]:
    """The heading of a column that the server sorts."""
    query = context["request"].GET.copy()
    direction = {column: "ascending", f"-{column}": "descending"}.get(query.get("sort", ""))
    query["sort"] = f"-{column}" if direction == "ascending" else column
    query.pop("page", None)
    return {"title": title, "numeric": numeric, "direction": direction, "url": f"?{query.urlencode()}"}
