"""What every REST route shares: paging, strict input and the shape of errors."""

from collections.abc import Container, Iterable, Mapping
from typing import Any

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.pagination import LimitOffsetPagination
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import exception_handler
from rest_framework_dataclasses.serializers import DataclassSerializer

from poolpolicy.core.web.errors import RefusalError

MAX_LIMIT = 1000
_PAGING = ("limit", "offset")


class Pagination(LimitOffsetPagination):
    default_limit = 100
    max_limit = MAX_LIMIT


def refuse_unknown(given: Iterable[str], known: Container[str], offered: list[str]) -> None:
    if unknown := [name for name in given if name not in known]:
        message = f"Unknown field. Use: {', '.join(offered)}."
        raise serializers.ValidationError({name: [message] for name in unknown[:20]})


def _in_its_own_case(field: serializers.Field, value: Any) -> str:
    """Returns the choice that the value is but for its letter case, or ""."""
    if type(field) is not serializers.ChoiceField or not isinstance(value, str) or value in field.choices:
        return ""
    return next((choice for choice in map(str, field.choices) if choice.casefold() == value.casefold()), "")


class StrictSerializer(serializers.Serializer):
    """Refuses unknown fields, since a misspelt one would silently leave a site open."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping):
            refuse_unknown(data, self.fields, [name for name, field in self.fields.items() if not field.read_only])
            if meant := {name: choice for name in data if (choice := _in_its_own_case(self.fields[name], data[name]))}:
                data = {name: data[name] for name in data} | meant
        return super().to_internal_value(data)


class ListQuery(StrictSerializer):
    """The base of a list route's query string."""

    limit = serializers.IntegerField(required=False, min_value=1, help_text=f"At most {MAX_LIMIT} rows are returned.")
    offset = serializers.IntegerField(required=False, min_value=0, max_value=10**9)


def serializer_of(kind: type, *leave_out: str) -> Any:
    """Returns the serializer of a reply that has the fields of a dataclass."""
    meta = type("Meta", (), {"dataclass": kind, "exclude": leave_out, "ref_name": kind.__name__})
    return type(f"{kind.__name__}Serializer", (DataclassSerializer,), {"Meta": meta})


def validated(serializer: type[serializers.Serializer], data: Any) -> dict[str, Any]:
    instance = serializer(data=data)
    instance.is_valid(raise_exception=True)
    return dict(instance.validated_data)


def list_filters(query: type[ListQuery], request: Request) -> dict[str, Any]:
    return {name: value for name, value in validated(query, request.query_params).items() if name not in _PAGING}


def query_schema(query: type[ListQuery]) -> Any:
    return extend_schema(parameters=[query])


def handle_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, RefusalError):
        return Response({"detail": str(error)}, status=error.status)
    if isinstance(error, ValidationError):
        messages = error.message_dict if hasattr(error, "error_dict") else {NON_FIELD_ERRORS: error.messages}
        named = {"non_field_errors" if name == NON_FIELD_ERRORS else name: text for name, text in messages.items()}
        return Response(named, status=400)
    response = exception_handler(error, context)
    if response is not None and isinstance(error, serializers.ValidationError) and isinstance(response.data, dict):
        response.data = {name: flatten(detail) for name, detail in response.data.items()}
    return response


def flatten(detail: Any) -> list[str]:
    """DRF nests the errors of a list's items; the API promises a list of messages."""
    if isinstance(detail, dict):
        return [
            f"{f'Item {place + 1}' if isinstance(place, int) else place}: {message}"
            for place, nested in detail.items()
            for message in flatten(nested)
        ]
    if isinstance(detail, list):
        return [message for nested in detail for message in flatten(nested)]
    return [str(detail)]
