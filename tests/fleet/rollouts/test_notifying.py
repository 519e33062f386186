import base64
import hashlib
import hmac
import json
import socketserver
import threading
from contextlib import suppress
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler

import pytest
from django.db import transaction
from django.utils import timezone

from fleet.accounts.access import NotAllowedError
from fleet.accounts.models import AuditEntry
from fleet.rollouts import notifying, selectors, services, tasks
from fleet.rollouts.mail import MailServer
from fleet.rollouts.models import Notice
from fleet.training.models import TrainedModel
from fleet.training.signals import model_judged
from tests.support.servers import serving
from vehiclelogger.errors import FleetloopError


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.heard.append((self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
        while self.server.status is None:  # An answer that never ends, and never falls silent either.
            self.wfile.write(b"H")
            threading.Event().wait(0.02)
        self.send_response_only(self.server.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()


@pytest.fixture
def hook():
    with serving(Hook) as server:
        server.heard, server.status = [], 204
        server.channel = notifying.add_channel(address=f"{server.url}/private-path", by=None)
        yield server


def test_a_halt_is_posted_after_the_commit_with_a_signature(trial, hook, django_capture_on_commit_callbacks):
    with django_capture_on_commit_callbacks(execute=True):
        trial.canary.drive({trial.old: {}, trial.new: {"faults": 1}})
        assert hook.heard == []
    tasks.send_notices()
    ((_, headers, body),) = hook.heard
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    digest = hmac.new(base64.b64decode(hook.channel.secret[6:]), signed, hashlib.sha256).digest()
    assert headers["webhook-signature"] == f"v1,{base64.b64encode(digest).decode()}"
    event = json.loads(body)
    assert (event["type"], event["data"]["model"]) == ("rollout.halted", trial.new.pk)
    assert "Runs with a crash: 1 of 1" in event["text"]


def test_a_change_that_is_undone_tells_nobody(trial, hook):
    with suppress(KeyError), transaction.atomic():
        services.pause(rollout=trial.rollout, by=None)
        raise KeyError
    tasks.send_notices()
    assert hook.heard == []


@pytest.mark.parametrize(("status", "problem"), [(500, "HTTP 500"), (307, "HTTP 307"), (None, "in time")])
def test_a_failure_is_shown_and_tried_again_later_and_no_redirect_is_followed(
    make_model, hook, monkeypatch, status, problem
):
    monkeypatch.setattr(notifying, "WEBHOOK_LIMIT_S", 10 if status else 1)
    hook.status = status
    make_model()
    tasks.send_notices()
    tasks.send_notices()
    assert problem in selectors.channels().get().problem
    assert "Notifications do not reach" in selectors.attention()[0][0]

    monkeypatch.undo()
    hook.status = 200
    Notice.objects.update(due_at=timezone.now())
    tasks.send_notices()
    assert len(hook.heard) <= 2
    assert {(path, headers["webhook-id"]) for path, headers, _ in hook.heard} == {
        ("/private-path", str(Notice.objects.get().pk))
    }
    assert selectors.attention() == []


def test_it_gives_up_in_the_end(make_model, hook):
    hook.status = 503
    make_model()
    for _ in range(9):
        Notice.objects.exclude(due_at=None).update(due_at=timezone.now())
        tasks.send_notices()
    assert len(hook.heard) == 7


def test_a_webhooks_path_is_shown_nowhere(hook, client, admin):
    client.force_login(admin)
    shown = [client.get(url).text for url in ("/rollouts/plan/", "/api/v1/rollouts/channels")]
    for text in (*shown, AuditEntry.objects.get().subject):
        assert (hook.url in text, "private-path" in text, hook.channel.secret in text) == (True, False, False)


class Smtp(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 here\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                self.server.mail = message_from_bytes(b"".join(iter(self.rfile.readline, b".\r\n")))
            self.wfile.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 fine\r\n")


def test_a_model_that_waits_for_approval_is_mailed(make_model, settings):
    with socketserver.TCPServer(("127.0.0.1", 0), Smtp) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
        settings.EMAIL_HOST, settings.EMAIL_PORT = server.server_address
        settings.PUBLIC_URL = "https://fleet.example.org"
        notifying.add_channel(address=" team@example.org ", by=None)
        model_judged.send(TrainedModel, model=(model := make_model(approved=False)))
        tasks.send_notices()
    assert server.mail["To"] == "team@example.org"
    assert server.mail["Subject"] == f"[Fleetloop] {model} has passed the gate, and waits for approval."
    assert f"https://fleet.example.org{model.get_absolute_url()}" in server.mail.get_payload()


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("http://hooks.example.org/a", "https://"),
        ("file:///tmp/a", "https://"),
        ("https://", "https://"),
        ("https://example.org:99999/a", "https://"),
        ("hooks.example.org/a", "in full"),
        ("a@example.org\nBcc: b@example.org", "printable"),
        ("team@example.org", "SMTP_URL"),
    ],
)
def test_an_unfit_address_is_refused(settings, address, cause):
    settings.EMAIL_HOST = ""
    with pytest.raises(FleetloopError, match=cause):
        notifying.add_channel(address=address, by=None)


def test_only_an_admin_says_who_is_told(approver):
    with pytest.raises(NotAllowedError):
        notifying.add_channel(address="https://example.org/a", by=approver)


def test_mail_is_encrypted_unless_its_server_is_on_this_machine():
    assert MailServer.from_url("smtp://me:p%40ss@example.org") == MailServer(
        "example.org", 587, "me", "p@ss", starttls=True
    )
    assert MailServer.from_url("smtps://example.org") == MailServer("example.org", 465, tls=True)
    assert MailServer.from_url("smtp://localhost:25") == MailServer("localhost", 25)
    for text in ("example.org", "https://example.org", "smtp://example.org:port"):
        with pytest.raises(FleetloopError, match="SMTP_URL"):
            MailServer.from_url(text)
