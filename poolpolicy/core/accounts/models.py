"""Users, their roles and their API tokens."""

from datetime import timedelta
from functools import cached_property

from django.contrib.auth.models import AbstractUser
from django.core.validators import RegexValidator
from django.db import models
from django.utils import timezone
from django.utils.crypto import salted_hmac

# The provider does not tell us when someone leaves, so a sign-on account's tokens need a recent sign-in.
SIGN_ON_TOKEN_DAYS = 30
POOL_USER = r"[A-Za-z0-9_][A-Za-z0-9_.+-]{0,63}(?:@[A-Za-z0-9_.-]{1,253})?"


class Role(models.TextChoices):
    """In rising order: each role may do all that the ones before it may."""

    USER = "user"
    VIEWER = "viewer"
    COORDINATOR = "coordinator"
    ADMIN = "admin"


class User(AbstractUser):
    role = models.CharField(max_length=16, choices=Role.choices, default=Role.VIEWER)
    # The HTCondor user whose jobs the role `user` sees, if that is not the account's own name.
    pool_user = models.CharField(
        max_length=320,
        blank=True,
        default="",
        db_default="",
        validators=[RegexValidator(rf"\A{POOL_USER}\Z", "Write alice or alice@domain.")],
    )
    # Raising this number ends every session of the account.
    session_generation = models.PositiveIntegerField(default=0, db_default=0)
    # Set by a restore that could not tell whether the account had been shut out. It stops sign-in.
    locked = models.BooleanField(default=False, db_default=False)

    class Meta:
        ordering = ["username"]
        constraints = [models.CheckConstraint(condition=models.Q(role__in=Role.values), name="user_role_is_known")]

    def has_role(self, role: str) -> bool:
        return self.is_active and Role.values.index(self.role) >= Role.values.index(role)

    @property
    def blocks_only(self) -> bool:
        """Whether a remit lets the account block and lift, and takes every other right of a coordinator away."""
        return not self.is_admin and User.objects.filter(pk=self.pk, remit__blocks_only=True).exists()

    @cached_property
    def is_coordinator(self) -> bool:
        return self.has_role(Role.COORDINATOR) and not self.blocks_only

    @property
    def may_block(self) -> bool:
        return self.is_coordinator or (self.is_viewer and self.blocks_only)

    @property
    def is_viewer(self) -> bool:
        return self.has_role(Role.VIEWER)

    @property
    def own_name(self) -> str:
        """Its HTCondor user, or "" for none. A sign-on account's own name may be of its owner's choosing."""
        return self.pool_user or ("" if self.uses_sign_on else self.username)

    @property
    def is_admin(self) -> bool:
        return self.has_role(Role.ADMIN)

    @property
    def uses_sign_on(self) -> bool:
        return hasattr(self, "identity")

    @property
    def tokens_paused(self) -> bool:
        since_sign_in = timezone.now() - (self.last_login or self.date_joined)
        return since_sign_in > timedelta(days=SIGN_ON_TOKEN_DAYS) and self.uses_sign_on

    def _get_session_auth_hash(self, secret: str | None = None) -> str:
        """Django ends a session once this value differs from the one at sign-in."""
        value = f"{self.session_generation}:{self.password}"
        return salted_hmac("session of an account", value, secret=secret, algorithm="sha256").hexdigest()


class Token(models.Model):
    """Only a digest of the secret is kept. The prefix lets people tell their tokens apart."""

    user = models.ForeignKey(User, on_delete=models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    prefix = models.CharField(max_length=16)
    digest = models.CharField(max_length=64, unique=True)
    read_only = models.BooleanField(default=False)
    created = models.DateTimeField(default=timezone.now)
    expires = models.DateTimeField(null=True, blank=True)
    last_used = models.DateTimeField(null=True, blank=True)
    # Set by a restore that could not tell whether the token had been revoked.
    locked = models.BooleanField(default=False, db_default=False)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"{self.name} ({self.prefix}…)"

    @property
    def expired(self) -> bool:
        return self.expires is not None and self.expires <= timezone.now()


class Identity(models.Model):
    """Whom an account stands for at the sign-on provider."""

    user = models.OneToOneField(User, on_delete=models.CASCADE, related_name="identity")
    issuer = models.TextField()
    subject = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="identity_has_one_account")]

    def __str__(self) -> str:
        return f"{self.subject} at {self.issuer}"


class Guess(models.Model):
    """A recent try at a password that has not proved right."""

    name = models.CharField(max_length=64, db_index=True)
    source = models.CharField(max_length=64, db_index=True)
    time = models.DateTimeField(default=timezone.now, db_index=True)

    def __str__(self) -> str:
        return f"guess from {self.source}"
