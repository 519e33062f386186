"""Tells people and programs of rollouts, by e-mail and webhook. A notice is sent at least once."""

import asyncio
import base64
import hmac
import json
import secrets
from collections.abc import Mapping, Sequence
from datetime import timedelta
from uuid import uuid4

import httpx
from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.mail import send_mail
from django.core.validators import validate_email
from django.db import transaction
from django.utils import timezone

from fleet.accounts import audit
from fleet.accounts.access import require
from fleet.accounts.models import Role, User
from fleet.rollouts.models import Channel, Notice
from vehiclelogger.errors import FleetloopError
from vehiclelogger.sync.addresses import is_loopback

MAX_CHANNELS = 20
MAX_ADDRESS_LENGTH = 2000
WEBHOOK_LIMIT_S = 10.0
RETRY_AFTER = tuple(timedelta(minutes=minutes) for minutes in (1, 5, 30, 120, 360, 900))
_SECRET_PREFIX = "whsec_"
_KEPT_FOR = timedelta(days=30)


@transaction.atomic
def add_channel(*, address: str, by: User | None) -> Channel:
    """An e-mail address, or a webhook's URL."""
    require(by, Role.ADMIN)
    address = address.strip()
    if len(address) > MAX_ADDRESS_LENGTH or not address.isprintable():
        raise FleetloopError(f"An address has at most {MAX_ADDRESS_LENGTH} printable characters. Check it.")
    if Channel.objects.filter(address=address).exists():
        raise FleetloopError("That address is notified already.")
    if Channel.objects.count() >= MAX_CHANNELS:
        raise FleetloopError(f"At most {MAX_CHANNELS} addresses are notified. Remove one, or use a mailing list.")
    channel = _webhook(address) if "://" in address else _email(address)
    channel.save()
    audit.record(by, "added", channel)
    return channel


@transaction.atomic
def remove_channel(*, channel: Channel, by: User | None) -> None:
    require(by, Role.ADMIN)
    audit.record(by, "removed", channel)
    channel.delete()


def try_channel(*, channel: Channel, by: User | None) -> None:
    """Send a test now, and raise what stands in its way."""
    require(by, Role.ADMIN)
    event = _event("test", "This is a test of Fleetloop's notifications.", "", "/", {})
    notice = Notice.objects.create(id=uuid4(), channel=channel, event=event, attempts=1)
    if problem := _send(notice):
        raise FleetloopError(f"{channel} was not reached: {problem}")


def announce(kind: str, headline: str, *, detail: str = "", path: str, facts: Mapping[str, object]) -> None:
    """Call it inside the transaction that makes the change."""
    from fleet.rollouts.tasks import send_notices  # The tasks import the services, which import this.

    event, now = _event(kind, headline, detail, path, facts), timezone.now()
    notices = [Notice(id=uuid4(), channel=channel, event=event, due_at=now) for channel in Channel.objects.all()]
    if Notice.objects.bulk_create(notices):
        transaction.on_commit(lambda: send_notices.delay(), robust=True)


def send_due() -> None:
    unreachable: set[int] = set()
    due: Sequence[Notice] = list(Notice.objects.filter(due_at__lte=timezone.now()).select_related("channel").reverse())
    for notice in due:
        # One that hangs costs a pass its time limit once, however much waits for it.
        if notice.channel_id in unreachable:
            continue
        again = timezone.now() + RETRY_AFTER[notice.attempts] if notice.attempts < len(RETRY_AFTER) else None
        mine = Notice.objects.filter(pk=notice.pk, attempts=notice.attempts)
        if mine.update(attempts=notice.attempts + 1, due_at=again) and _send(notice):
            unreachable.add(notice.channel_id)
    Notice.objects.filter(created_at__lt=timezone.now() - _KEPT_FOR).delete()


def _event(kind: str, headline: str, detail: str, path: str, facts: Mapping[str, object]) -> dict[str, object]:
    url = f"{settings.PUBLIC_URL}{path}" if settings.PUBLIC_URL else None
    text = "\n".join(filter(None, (headline, detail, url)))
    return {"type": kind, "timestamp": timezone.now().isoformat(), "text": text, "data": {**facts, "url": url}}


def _email(address: str) -> Channel:
    try:
        validate_email(address)
    except ValidationError:
        raise FleetloopError("Give an e-mail address, or a webhook's URL in full, with https://.") from None
    if not settings.EMAIL_HOST:
        raise FleetloopError("No mail server is set. Start the platform with SMTP_URL.")
    return Channel(kind=Channel.Kind.EMAIL, address=address, label=address)


def _webhook(address: str) -> Channel:
    try:
        url = httpx.URL(address)
    except httpx.InvalidURL:
        url = httpx.URL()
    is_private = url.scheme == "https" or (url.scheme == "http" and is_loopback(url.host))
    if not (url.host and is_private and 0 <= (url.port or 0) < 2**16):
        raise FleetloopError("A webhook's URL starts with https://, or with http:// if it is on this machine.")
    secret = _SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
    label = f"{url.scheme}://{url.netloc.decode()}"
    return Channel(kind=Channel.Kind.WEBHOOK, address=address, label=label, secret=secret)


def _send(notice: Notice) -> str:
    """Say what went wrong, if anything."""
    try:
        if notice.channel.kind == Channel.Kind.EMAIL:
            text = notice.event["text"]
            send_mail(f"[Fleetloop] {text.splitlines()[0]}", text, None, [notice.channel.address])
            problem = ""
        else:
            problem = asyncio.run(_post(notice))
    except TimeoutError:
        problem = "It did not answer in time."
    except (OSError, UnicodeError, httpx.HTTPError) as error:
        problem = " ".join(str(error).replace("\0", "").split())[:300] or type(error).__name__
    outcome = {"problem": problem} if problem else {"problem": "", "due_at": None, "sent_at": timezone.now()}
    Notice.objects.filter(pk=notice.pk).update(**outcome)
    return problem


async def _post(notice: Notice) -> str:
    """Signed as Standard Webhooks specifies. It is asynchronous only so that one limit covers the whole exchange."""
    body, sent_s = json.dumps(notice.event), int(timezone.now().timestamp())
    key = base64.b64decode(notice.channel.secret.removeprefix(_SECRET_PREFIX))
    signature = base64.b64encode(hmac.digest(key, f"{notice.pk}.{sent_s}.{body}".encode(), "sha256")).decode()
    headers = {
        "Content-Type": "application/json",
        "webhook-id": str(notice.pk),
        "webhook-timestamp": str(sent_s),
        "webhook-signature": f"v1,{signature}",
    }
    async with (
        asyncio.timeout(WEBHOOK_LIMIT_S),
        httpx.AsyncClient(timeout=None, follow_redirects=False) as client,
        client.stream("POST", notice.channel.address, content=body, headers=headers) as response,
    ):
        return "" if response.is_success else f"It answered HTTP {response.status_code}."
