"""One person of each role, each with the password `secret`."""

import json

import pytest


def person(role, name=None):
    from fleet.accounts.models import Role, User

    return User.objects.create_user(name or role, password="secret", role=Role[role.upper()])


@pytest.fixture
def driver(db):
    return person("driver")


@pytest.fixture
def reviewer(db):
    return person("reviewer")


@pytest.fixture
def approver(db):
    return person("approver")


@pytest.fixture
def admin(db):
    return person("admin")


class Api:
    """The people's API, called with a person's token."""

    def __init__(self, user):
        from django.test import Client

        from fleet.accounts.services import create_token

        _, secret = create_token(name="test", by=user)
        self._client = Client(enforce_csrf_checks=True, headers={"Authorization": f"Bearer {secret}"})

    def __call__(self, method, path, body=None, **query):
        content = body if isinstance(body, bytes) else json.dumps(body) if body is not None else ""
        return self._client.generic(method, f"/api/v1/{path}", content, "application/json", query_params=query)
