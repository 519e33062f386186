from typing import ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.hashers import make_password
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.db import models
from django.db.models.functions import Lower
from django.urls import reverse


class Role(models.IntegerChoices):
    """Each may do all that the ones before it may."""

    DRIVER = 1
    REVIEWER = 2
    APPROVER = 3
    ADMIN = 4


class UserManager(BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        # A tablet's keyboard starts with a capital.
        return self.get(username__iexact=username)

    def create_user(self, username: str, password: str | None = None, role: Role = Role.DRIVER) -> "User":
        return self.create(username=User.normalize_username(username), password=make_password(password), role=role)

    def create_superuser(self, username: str, password: str | None = None) -> "User":
        """For Django's `createsuperuser` command."""
        return self.create_user(username, password, Role.ADMIN)


class User(AbstractBaseUser):
    username = models.CharField(max_length=64, unique=True, validators=[UnicodeUsernameValidator()])
    role = models.PositiveSmallIntegerField(choices=Role, default=Role.DRIVER)
    driver_name = models.CharField(max_length=200, blank=True)
    """The name that they give in the car, if that is not their username."""
    is_active = models.BooleanField(default=True)
    created_at = models.DateTimeField(auto_now_add=True)

    objects: ClassVar[UserManager] = UserManager()

    USERNAME_FIELD = "username"

    class Meta:
        ordering = ["username"]
        verbose_name = "person"
        constraints = [models.UniqueConstraint(Lower("username"), name="one_person_a_name")]

    def get_absolute_url(self) -> str:
        return reverse("accounts:person", args=[self.pk])

    def holds(self, role: Role) -> bool:
        return self.is_active and self.role >= role

    @property
    def may_review(self) -> bool:
        return self.holds(Role.REVIEWER)

    @property
    def may_approve(self) -> bool:
        return self.holds(Role.APPROVER)

    @property
    def may_administer(self) -> bool:
        return self.holds(Role.ADMIN)

    @property
    def drives_as(self) -> str:
        return self.driver_name or self.username


def driver_key(name: str) -> str:
    """Names that are typed in a car differ in case and spacing."""
    return " ".join(name.casefold().split())


class Token(models.Model):
    """A person's key to the API. Only its hash is kept."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=64)
    hash = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)
    used_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.name


class AuditEntry(models.Model):
    """A decision. It is kept as text, so that it outlives its subject."""

    at = models.DateTimeField(auto_now_add=True)
    by = models.ForeignKey(User, models.PROTECT, null=True, blank=True, related_name="+")
    """None for the command line and for the platform's own rules."""
    action = models.CharField(max_length=64)
    subject_type = models.CharField(max_length=32)
    subject_id = models.CharField(max_length=64)
    subject = models.TextField()
    url = models.TextField(blank=True)
    detail = models.TextField(blank=True)

    class Meta:
        ordering = ["-pk"]
        indexes = [models.Index(fields=["subject_type", "subject_id"]), models.Index(fields=["subject_type", "-id"])]

    def __str__(self) -> str:
        return f"{self.action} {self.subject}"


class LoginAttempt(models.Model):
    """One that failed, or that is being checked."""

    name_hash = models.CharField(max_length=64, db_index=True)
    """Hashed, because people type their password into the wrong field."""
    address = models.CharField(max_length=64, db_index=True)
    at = models.DateTimeField(auto_now_add=True, db_index=True)

    def __str__(self) -> str:
        return f"Login from {self.address}"
