"""REST routes for accounts and API tokens. A token can make no secret, or one that had leaked could outlive itself."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response

from poolpolicy.core.accounts import tokens, users
from poolpolicy.core.accounts.access import require, signed_in_user
from poolpolicy.core.accounts.models import Role, Token, User
from poolpolicy.core.web.api import ListQuery, StrictSerializer, validated


class AccountSerializer(serializers.ModelSerializer):
    active = serializers.BooleanField(source="is_active")
    sign_on = serializers.BooleanField(source="uses_sign_on")

    class Meta:
        model = User
        fields = ["id", "username", "role", "active", "pool_user", "sign_on", "locked", "last_login"]


class NewAccountSerializer(StrictSerializer):
    username = serializers.CharField(max_length=150)
    role = serializers.ChoiceField(Role.choices)


class AccountChangeSerializer(StrictSerializer):
    role = serializers.ChoiceField(Role.choices, required=False)
    active = serializers.BooleanField(required=False, help_text="Deactivating revokes its tokens for good.")
    pool_user = serializers.CharField(required=False, allow_blank=True)


class TokenSerializer(serializers.ModelSerializer):
    user = serializers.CharField(source="user.username")

    class Meta:
        model = Token
        fields = ["id", "user", "name", "prefix", "read_only", "created", "expires", "last_used", "locked"]


class NewTokenSerializer(StrictSerializer):
    name = serializers.CharField(max_length=100)
    days = serializers.IntegerField(required=False, min_value=1, max_value=tokens.MAX_DAYS)
    read_only = serializers.BooleanField(default=False)  # type: ignore[assignment]


class SecretSerializer(serializers.Serializer):
    secret = serializers.CharField(help_text="It is shown only once.")


class _Listed(viewsets.ReadOnlyModelViewSet):
    lookup_value_regex = "[0-9]{1,18}"

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        validated(ListQuery, request.query_params)
        return super().list(request, *args, **kwargs)


class AccountViewSet(_Listed):
    """Only for admins."""

    queryset = User.objects.select_related("identity")
    serializer_class = AccountSerializer

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        require(signed_in_user(request), Role.ADMIN)

    @extend_schema(request=NewAccountSerializer, responses={201: AccountSerializer})
    def create(self, request: Request) -> Response:
        """It has no password yet."""
        user = users.create_user(actor=signed_in_user(request), **validated(NewAccountSerializer, request.data))
        return Response(AccountSerializer(user).data, status=201)

    @extend_schema(request=AccountChangeSerializer, responses=AccountSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        changes = validated(AccountChangeSerializer, request.data)
        return Response(
            AccountSerializer(users.update_user(actor=signed_in_user(request), user=self.get_object(), **changes)).data
        )

    @extend_schema(request=None, responses={201: SecretSerializer})
    @action(["post"], detail=True)
    def password(self, request: Request, pk: str) -> Response:
        """Give the account a new password, and revoke its tokens. This needs a session, not a token."""
        return _secret(users.reset_password(actor=_in_person(request), user=self.get_object()))


class TokenViewSet(mixins.DestroyModelMixin, _Listed):
    """An admin has everyone's, and others their own."""

    queryset = Token.objects.select_related("user")
    serializer_class = TokenSerializer

    def filter_queryset(self, queryset: Any) -> Any:
        user = signed_in_user(self.request)
        return queryset if user.is_admin else queryset.filter(user=user)

    @extend_schema(request=NewTokenSerializer, responses={201: SecretSerializer})
    def create(self, request: Request) -> Response:
        """It is for your own account. This needs a session, not a token."""
        user = _in_person(request)
        return _secret(tokens.issue_token(actor=user, user=user, **validated(NewTokenSerializer, request.data)))

    def perform_destroy(self, instance: Any) -> None:
        tokens.revoke_token(actor=signed_in_user(self.request), token=instance)


def _in_person(request: Request) -> User:
    if isinstance(request.auth, Token):
        raise PermissionDenied("A token cannot make a secret. Sign in, or use the command `token` or `password`.")
    return signed_in_user(request)


def _secret(secret: str) -> Response:
    return Response({"secret": secret}, status=201, headers={"Cache-Control": "no-store"})
