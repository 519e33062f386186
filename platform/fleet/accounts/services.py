"""Everything that changes a person or a token."""

from django.contrib.auth.tokens import default_token_generator
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.urls import reverse
from django.utils.http import urlsafe_base64_encode

from fleet.accounts import audit
from fleet.accounts.access import require
from fleet.accounts.models import Role, Token, User
from fleet.texts import clean_name
from fleet.vehicles.credentials import hash_token, new_token
from vehiclelogger.errors import FleetloopError

MAX_TOKENS = 50
TOKEN_PREFIX = "fleetloop_"
"""So that a token in a log or a repository is known for what it is."""


@transaction.atomic
def add_person(*, username: str, role: Role, driver_name: str = "", by: User | None) -> User:
    """They have no password until they follow an `invitation`."""
    require(by, Role.ADMIN)
    username = User.normalize_username(clean_name(username, "A username"))
    try:
        User._meta.get_field("username").run_validators(username)
        with transaction.atomic():
            person = User.objects.create_user(username, role=role)
    except ValidationError:
        raise FleetloopError("A username has only letters, digits and @ . + - _. Choose another.") from None
    except IntegrityError:
        raise FleetloopError(f"Someone is already called {username}. Choose another username.") from None
    person.driver_name = _driver_name(driver_name)
    person.save()
    audit.record(by, "added", person, detail=_standing(person))
    return person


@transaction.atomic
def change_person(*, person: User, role: Role | None = None, driver_name: str | None = None, by: User | None) -> None:
    require(by, Role.ADMIN)
    before = _standing(person)
    if role is not None and role != Role.ADMIN:
        _keep_an_admin(person)
    person.role = role or person.role
    person.driver_name = person.driver_name if driver_name is None else _driver_name(driver_name)
    person.save(update_fields=["role", "driver_name"])
    if _standing(person) != before:
        audit.record(by, "changed", person, detail=f"{_standing(person)} Before: {before}")


@transaction.atomic
def deactivate(*, person: User, by: User | None) -> None:
    """End their logins, tokens and invitations for good. What they decided stays under their name."""
    require(by, Role.ADMIN)
    _keep_an_admin(person)
    person.is_active = False
    # Logins and invitations are signed with the password's hash, so they stay void if the person comes back.
    person.set_unusable_password()
    person.save(update_fields=["is_active", "password"])
    person.tokens.all().delete()
    audit.record(by, "deactivated", person)


@transaction.atomic
def invitation(*, person: User, by: User | None) -> str:
    """The path of a page on which the person sets a password, once. It brings back someone who was deactivated."""
    require(by, Role.ADMIN)
    audit.record(by, "invited" if person.is_active else "brought back", person)
    person.is_active = True
    person.save(update_fields=["is_active"])
    reference = urlsafe_base64_encode(str(person.pk).encode())
    return reverse("accounts:welcome", args=[reference, default_token_generator.make_token(person)])


@transaction.atomic
def create_token(*, name: str, by: User) -> tuple[Token, str]:
    """The token and its secret, which is not kept."""
    if by.tokens.count() >= MAX_TOKENS:
        raise FleetloopError(f"A person has at most {MAX_TOKENS} tokens. Revoke one first.")
    secret = TOKEN_PREFIX + new_token()
    token = Token.objects.create(user=by, name=clean_name(name, "A token's name"), hash=hash_token(secret))
    audit.record(by, "made the token", token)
    return token, secret


@transaction.atomic
def revoke_token(*, token: Token, by: User) -> None:
    audit.record(by, "revoked the token", token)
    token.delete()


def _keep_an_admin(leaving: User) -> None:
    # With all of them locked, two admins cannot each remove the other.
    admins = User.objects.select_for_update().filter(role=Role.ADMIN, is_active=True).order_by("pk")
    if list(admins) == [leaving]:
        raise FleetloopError(f"{leaving} is the only admin. Make someone else an admin first.")


def _driver_name(text: str) -> str:
    return clean_name(text, "A driver's name", 200) if text.strip() else ""


def _standing(person: User) -> str:
    return f"{person.get_role_display()}, driving as {person.drives_as}."
