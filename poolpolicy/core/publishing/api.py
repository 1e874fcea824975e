"""The REST behaviour that every editable object shares."""

import re
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from django.core.exceptions import ValidationError
from django.http import HttpResponse
from rest_framework import serializers, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from poolpolicy.core.accounts.access import require, signed_in_user
from poolpolicy.core.accounts.models import Role
from poolpolicy.core.publishing import drafts, revisions
from poolpolicy.core.publishing.drafts import Draft
from poolpolicy.core.publishing.models import Revision
from poolpolicy.core.web.api import ListQuery, StrictSerializer, validated
from poolpolicy.core.web.errors import NotPublishedError


class DraftSerializer(StrictSerializer, serializers.ModelSerializer):
    @classmethod
    def of(cls, model: type[Draft]) -> Any:
        """Returns the serializer of a draft's id and data fields."""
        meta = type("Meta", (), {"model": model, "fields": ("id", *model.data_fields)})
        return type(f"{model.__name__}Serializer", (cls,), {"Meta": meta})


class ReasonSerializer(StrictSerializer):
    reason = serializers.CharField(max_length=revisions.MAX_REASON)


class AcceptingSerializer(ReasonSerializer):
    accept_obstacles = serializers.BooleanField(
        default=False, help_text="Without it: 400 if this would bring a new obstacle. The audit log records it."
    )


class PublishSerializer(AcceptingSerializer):
    digest = serializers.CharField(
        required=False,
        help_text="From the preview: 409 if the draft no longer has it. Without it: 409 if the draft holds another "
        "account's edit, or what a rollback took out.",
    )


class RollbackSerializer(AcceptingSerializer):
    revision = serializers.IntegerField(min_value=0, max_value=2**31 - 1, help_text="0 publishes a neutral file.")
    expect_revision = serializers.IntegerField(required=False, help_text="409 if this is no longer the newest.")
    digest = serializers.CharField(required=False, help_text="From preview/?revision=. 409 if it would now differ.")


class RevisionSerializer(serializers.Serializer):
    revision = serializers.IntegerField(source="number")
    digest = serializers.CharField()
    author = serializers.CharField()
    reason = serializers.CharField()
    time = serializers.DateTimeField()
    warnings = serializers.ListField(
        source="facts.warnings", child=serializers.CharField(), default=list, help_text="Daemons that went unchecked."
    )


def if_match(request: Request) -> str | None:
    # A proxy that compresses replies makes their ETags weak, or adds the name of its method.
    tag = request.headers.get("If-Match", "*").strip().removeprefix("W/").strip('"')
    return None if tag == "*" else re.sub(r"-(gzip|br|zstd|deflate)$", "", tag)


def draft_response(draft: Draft, serializer: type[serializers.BaseSerializer], status: int = 200) -> Response:
    return Response(serializer(draft).data, status=status, headers={"ETag": f'"{draft.version}"'})


def write(request: Request, draft: Draft, serializer: type[serializers.BaseSerializer]) -> Response:
    actor = signed_in_user(request)
    draft.authorize(actor)
    creating = draft._state.adding
    incoming = serializer(None if creating else draft, data=request.data, partial=request.method == "PATCH")
    incoming.is_valid(raise_exception=True)
    saved = drafts.save(actor=actor, draft=draft, values=incoming.validated_data, version=if_match(request))
    return draft_response(saved, serializer, 201 if creating else 200)


def revise(request: Request, service: Callable[..., Revision], serializer: type[serializers.Serializer]) -> Response:
    """Call a service that makes a revision."""
    actor = signed_in_user(request)
    require(actor, Role.COORDINATOR)
    revision = service(actor=actor, version=if_match(request), **validated(serializer, request.data))
    return Response(RevisionSerializer(revision).data, status=201)


def file_response(
    request: Request, revision: Revision | None, offered: tuple[str, ...], stored_as: Mapping[str, str] = {}
) -> HttpResponse:
    """The file that `?for=` names. The first of `offered` is the default."""
    query = type("FileQuery", (StrictSerializer,), {"for": serializers.CharField(default=offered[0])})
    file = validated(query, request.query_params)["for"]
    if file not in offered:
        raise ValidationError({"for": f"Use one of: {', '.join(offered)}."})
    file = stored_as.get(file, file)
    if revision is None or file not in revision.files:
        raise NotPublishedError("This file has not been published yet.")
    return HttpResponse(revision.files[file], content_type="text/plain; charset=utf-8")


class DraftViewSet(viewsets.ModelViewSet):
    model: ClassVar[type[Draft]]
    lookup_value_regex = "[0-9]{1,18}"

    def get_queryset(self) -> Any:
        return self.model._default_manager.all()

    def get_editable(self) -> Any:
        draft = self.get_object()
        draft.authorize(signed_in_user(self.request))
        return draft

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        # A filter that is ignored would hand a script the wrong object.
        validated(ListQuery, request.query_params)
        return super().list(request, *args, **kwargs)

    def retrieve(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        return draft_response(self.get_object(), self.get_serializer_class())

    def create(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        return write(request, self.model(), self.get_serializer_class())

    def update(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        return write(request, self.get_object(), self.get_serializer_class())

    def destroy(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        drafts.delete(actor=signed_in_user(request), draft=self.get_object(), version=if_match(request))
        return Response(status=204)
