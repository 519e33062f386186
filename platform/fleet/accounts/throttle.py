"""Slows the guessing of passwords, without letting a stranger lock someone out with a few tries."""

from datetime import timedelta

from django.conf import settings
from django.db.models import Count, Q
from django.http import HttpRequest
from django.utils import timezone
from django.utils.crypto import salted_hmac

from fleet.accounts.models import LoginAttempt

WINDOW = timedelta(minutes=15)
FOR_A_NAME_AT_AN_ADDRESS, FOR_AN_ADDRESS, FOR_A_NAME = 5, 50, 100


def admit(request: HttpRequest, username: str) -> bool:
    """Count an attempt before its password is checked, so that attempts side by side cannot pass the limit."""
    LoginAttempt.objects.filter(at__lt=timezone.now() - WINDOW).delete()
    attempt = LoginAttempt.objects.create(name_hash=_hashed(username), address=_address(request))
    name, address = Q(name_hash=attempt.name_hash), Q(address=attempt.address)
    seen = LoginAttempt.objects.filter(name | address).aggregate(
        both=Count("pk", filter=name & address), there=Count("pk", filter=address), named=Count("pk", filter=name)
    )
    if seen["both"] <= FOR_A_NAME_AT_AN_ADDRESS and seen["there"] <= FOR_AN_ADDRESS and seen["named"] <= FOR_A_NAME:
        return True
    attempt.delete()
    return False


def forgive(request: HttpRequest, username: str) -> None:
    LoginAttempt.objects.filter(name_hash=_hashed(username), address=_address(request)).delete()


def _hashed(username: str) -> str:
    # Upper case first, as PostgreSQL compares names: two spellings that reach one account must count as one.
    return salted_hmac(__name__, username.upper().casefold(), algorithm="sha256").hexdigest()


def _address(request: HttpRequest) -> str:
    # Only the last entry is the proxy's own word.
    forwarded = request.headers.get("X-Forwarded-For", "").rpartition(",")[2].strip() if settings.PUBLIC_URL else ""
    return (forwarded or str(request.META["REMOTE_ADDR"]))[:64]
