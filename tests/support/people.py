"""One person of each role, each with the password `secret`."""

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
