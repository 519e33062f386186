from datetime import timedelta

import pytest
from django.db.models import F
from django.test import Client
from playwright.sync_api import expect

from fleet.accounts import services, throttle
from fleet.accounts.models import AuditEntry, LoginAttempt, Role, Token, User
from tests.support.browser import assert_accessible, log_in
from tests.support.people import Api, person
from vehiclelogger.errors import FleetloopError

pytestmark = pytest.mark.django_db


def try_login(username, password, address="127.0.0.1", **headers):
    response = Client(REMOTE_ADDR=address, headers=headers).post(
        "/login/", {"username": username, "password": password}
    )
    return "in" if response.status_code == 302 else "throttled" if "Too many" in response.text else "wrong"


def test_wrong_passwords_shut_out_their_address_for_a_while_and_nobody_else(reviewer):
    assert [try_login(name, "guess") for name in ["reviewer", "REVIEWER"] * 3] == ["wrong"] * 5 + ["throttled"]
    assert try_login("reviewer", "secret") == "throttled"
    assert try_login("Reviewer", "secret", "127.0.0.2") == "in"
    LoginAttempt.objects.update(at=F("at") - throttle.WINDOW - timedelta(seconds=1))
    assert try_login("reviewer", "secret") == "in"
    assert not LoginAttempt.objects.exists()


def test_guesses_are_also_counted_across_names_and_across_addresses(reviewer, monkeypatch):
    monkeypatch.setattr(throttle, "FOR_AN_ADDRESS", 3)
    monkeypatch.setattr(throttle, "FOR_A_NAME", 3)
    assert [try_login(f"name{number}", "guess") for number in range(4)][2:] == ["wrong", "throttled"]
    assert [try_login("reviewer", "guess", f"127.0.1.{number}") for number in range(4)][2:] == ["wrong", "throttled"]


def test_a_forwarded_address_counts_only_behind_the_proxy_and_only_as_the_proxy_gave_it(reviewer, settings):
    assert [try_login("a", "guess", x_forwarded_for=f"127.0.2.{n}") for n in range(6)][-1] == "throttled"
    settings.PUBLIC_URL = "https://localhost"
    assert [try_login("b", "guess", x_forwarded_for=f"127.0.2.{n}, 127.0.3.1") for n in range(6)][-1] == "throttled"
    assert try_login("b", "guess", x_forwarded_for="127.0.3.2") == "wrong"


def test_deactivating_ends_logins_tokens_and_invitations_for_good_and_keeps_the_history(admin, reviewer):
    browser, api = Client(), Api(reviewer)
    browser.force_login(reviewer)
    link = services.invitation(person=reviewer, by=admin)
    assert (browser.get("/runs/").status_code, api("GET", "me").json()["role"]) == (200, "reviewer")

    assert Api(admin)("POST", f"people/{reviewer.pk}/deactivation").json()["is_active"] is False
    assert try_login("reviewer", "secret") == "wrong"
    assert Api(admin)("POST", f"people/{reviewer.pk}/invitation").status_code == 200
    assert (browser.get("/runs/").status_code, api("GET", "me").status_code) == (302, 401)
    assert "used or expired" in Client().get(link, follow=True).text
    assert AuditEntry.objects.filter(by=reviewer, action="made the token").exists()


def test_the_last_admin_stays(admin):
    with pytest.raises(FleetloopError, match="only admin"):
        services.deactivate(person=admin, by=admin)
    with pytest.raises(FleetloopError, match="only admin"):
        services.change_person(person=admin, role=Role.DRIVER, by=admin)
    person("admin", "second")
    services.change_person(person=admin, role=Role.DRIVER, by=admin)
    assert User.objects.get(pk=admin.pk).role == Role.DRIVER


@pytest.mark.parametrize("username", ["", "two words", "ADMIN", "x" * 65, "a\0b"])
def test_a_bad_or_taken_username_is_refused(admin, username):
    response = Api(admin)("POST", "people", {"username": username, "role": "driver"})
    assert (response.status_code, "Choose another" in response.json()["detail"]) == (400, True)


def test_a_token_is_kept_only_as_a_hash_follows_its_owners_role_and_is_theirs_to_revoke(admin, reviewer):
    api = Api(reviewer)
    made = api("POST", "me/tokens", {"name": "notebook"}).json()
    assert made["secret"] not in str(list(Token.objects.values())) + str(list(AuditEntry.objects.values()))
    assert Api(admin)("PATCH", f"people/{reviewer.pk}", {"role": "driver"}).json()["role"] == "driver"
    assert api("GET", "overview").status_code == 403
    assert Api(admin)("DELETE", f"me/tokens/{made['id']}").status_code == 404
    assert api("DELETE", f"me/tokens/{made['id']}").status_code == 204
    assert Client().get("/api/v1/me", headers={"Authorization": f"Bearer {made['secret']}"}).status_code == 401


def test_another_site_cannot_use_a_login_to_call_the_api(reviewer):
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(reviewer)
    assert browser.post("/api/v1/me/tokens", {"name": "x"}, content_type="application/json").status_code == 403
    assert not Token.objects.exists()


def test_the_audit_log_is_filtered_and_downloads_with_text_as_text(admin, client):
    Api(admin)("POST", "vehicles", {"name": "=HYPERLINK(1)"})
    client.force_login(admin)
    (entry,) = Api(admin)("GET", "audit", person="ADMIN", subject_type="vehicle").json()["items"]
    assert (entry["by"], entry["action"], entry["subject"]) == ("admin", "added", "=HYPERLINK(1)")
    assert '"\'=HYPERLINK(1)"' in client.get("/people/audit/", {"csv": 1}).text


@pytest.mark.django_db(transaction=True)
def test_an_admin_invites_someone_who_sets_a_password_and_makes_a_token(page, live_server, admin):
    log_in(page, f"{live_server.url}/people/", "admin", "secret")
    page.get_by_label("Username").fill("newcomer")
    page.get_by_label("Approver").check()
    assert_accessible(page)
    page.get_by_role("button", name="Add and invite").click()
    link = page.locator("#link").inner_text()
    assert_accessible(page)
    page.get_by_role("button", name="Log out").click()
    assert_accessible(page)

    page.goto(link)
    for field in page.get_by_label("New password").all():
        field.fill("a long and rare password")
    assert_accessible(page)
    page.get_by_role("button", name="Set password").click()
    page.get_by_role("link", name="newcomer").click()
    page.get_by_label("What it is for").fill("<i>notebook</i>")
    page.get_by_role("button", name="Make token").click()
    secret = page.locator("#secret").inner_text()
    assert Client().get("/api/v1/me", headers={"Authorization": f"Bearer {secret}"}).json()["role"] == "approver"
    assert_accessible(page)
    page.get_by_role("button", name="Revoke <i>notebook</i>").click()
    page.get_by_role("link", name="API reference").click()
    expect(page.get_by_role("row", name="GET /api/v1/audit")).to_contain_text("admin")
    page.get_by_role("button", name="Log out").click()

    log_in(page, f"{live_server.url}/people/", "admin", "secret")
    page.get_by_role("link", name="newcomer").click()
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Deactivate").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Deactivated")
    assert_accessible(page)
    page.goto(f"{live_server.url}/people/audit/")
    expect(page.get_by_role("row", name="deactivated newcomer")).to_contain_text("admin")
    assert_accessible(page)
