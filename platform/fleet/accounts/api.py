from datetime import datetime
from typing import Literal

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from ninja import Field, Router, Schema, Status
from ninja.pagination import paginate

from fleet.accounts import audit, services
from fleet.accounts.access import Needs, PersonRequest
from fleet.accounts.models import AuditEntry, Role, Token, User
from fleet.pages import site_address
from fleet.texts import Words

router = Router(tags=["people"])

RoleName = Literal["driver", "reviewer", "approver", "admin"]


class Person(Schema):
    id: int
    username: str
    role: RoleName
    drives_as: str
    is_active: bool
    last_login: datetime | None

    @staticmethod
    def resolve_role(person: User) -> str:
        return Role(person.role).name.lower()


class NewPerson(Schema):
    username: str
    role: RoleName
    driver_name: str = ""


class PersonChange(Schema):
    role: RoleName | None = None
    driver_name: str | None = None


class Invitation(Schema):
    url: str


class NewToken(Schema):
    name: str


class KeptToken(NewToken):
    id: int
    created_at: datetime
    used_at: datetime | None


class MadeToken(Schema):
    id: int
    secret: str


class Decision(Schema):
    at: datetime
    by: str | None = Field(None, alias="by.username", description="Null for the command line and for rules.")
    action: str
    subject_type: str
    subject_id: str
    subject: str
    detail: str


@router.get("me", response=Person, auth=Needs(Role.DRIVER))
def me(request: PersonRequest) -> User:
    """Whose token this is."""
    return request.user


@router.get("me/tokens", response=list[KeptToken], auth=Needs(Role.DRIVER))
def list_tokens(request: PersonRequest) -> QuerySet[Token]:
    """Your tokens, without their secrets."""
    return request.user.tokens.all()


@router.post("me/tokens", response={201: MadeToken}, auth=Needs(Role.DRIVER))
def create_token(request: PersonRequest, body: NewToken) -> Status[MadeToken]:
    """A token with your role. Its secret is given this once."""
    token, secret = services.create_token(name=body.name, by=request.user)
    return Status(201, MadeToken(id=token.pk, secret=secret))


@router.delete("me/tokens/{int:token_id}", response={204: None}, auth=Needs(Role.DRIVER))
def revoke_token(request: PersonRequest, token_id: int) -> None:
    """End one of your tokens."""
    services.revoke_token(token=get_object_or_404(request.user.tokens, pk=token_id), by=request.user)


@router.get("people", response=list[Person], auth=Needs(Role.ADMIN))
@paginate
def list_people(request: PersonRequest) -> QuerySet[User]:
    """Everyone, deactivated or not."""
    return User.objects.all()


@router.post("people", response={201: Person}, auth=Needs(Role.ADMIN))
def add_person(request: PersonRequest, body: NewPerson) -> Status[User]:
    """They can log in once they have followed an invitation."""
    role = Role[body.role.upper()]
    return Status(
        201, services.add_person(username=body.username, role=role, driver_name=body.driver_name, by=request.user)
    )


@router.patch("people/{int:person_id}", response=Person, auth=Needs(Role.ADMIN))
def change_person(request: PersonRequest, person_id: int, body: PersonChange) -> User:
    """Change their role, or the name under which they drive."""
    person, role = get_object_or_404(User, pk=person_id), Role[body.role.upper()] if body.role else None
    services.change_person(person=person, role=role, driver_name=body.driver_name, by=request.user)
    return person


@router.post("people/{int:person_id}/invitation", response=Invitation, auth=Needs(Role.ADMIN))
def invite_person(request: PersonRequest, person_id: int) -> Invitation:
    """A link with which they set a password. It brings back someone who was deactivated."""
    path = services.invitation(person=get_object_or_404(User, pk=person_id), by=request.user)
    return Invitation(url=site_address(request) + path)


@router.post("people/{int:person_id}/deactivation", response=Person, auth=Needs(Role.ADMIN))
def deactivate_person(request: PersonRequest, person_id: int) -> User:
    """End their logins and tokens, and keep their history."""
    services.deactivate(person=(person := get_object_or_404(User, pk=person_id)), by=request.user)
    return person


@router.get("audit", response=list[Decision], auth=Needs(Role.ADMIN))
@paginate
def audit_log(request: PersonRequest, person: Words = "", subject_type: Words = "") -> QuerySet[AuditEntry]:
    """Every decision, newest first."""
    return audit.entries(person=person, subject_type=subject_type)
