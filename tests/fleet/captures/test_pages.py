from django.template import Context, Template
from playwright.sync_api import expect

from fleet.captures import services
from fleet.captures.selectors import rules_for
from fleet.runs.models import Run
from fleet.vehicles.models import Group
from tests.support.browser import assert_accessible, log_in
from vehiclelogger.capture.rules import parse_rules


def test_an_admin_sets_a_rule_and_reviews_its_clips(live_server, page, admin, car, cut):
    log_in(page, f"{live_server.url}/clips/", "admin", "secret")
    page.get_by_role("link", name="Set up capture rules").click()
    page.get_by_role("link", name="Add a rule").click()
    expect(page.get_by_label("Condition", exact=False).last).to_be_hidden()
    page.get_by_label("Name").fill("<b>Hard</b> braking")
    page.get_by_label("When").select_option("condition")
    page.locator("[name=condition]").fill("acceleration < -4")
    page.get_by_label("Seconds before").fill("7.5")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("needs a unit")
    assert_accessible(page)
    page.locator("[name=condition]").fill("acceleration < -0.4 g")
    page.get_by_role("button", name="Save").click()
    assert [(rule.condition, rule.before_s) for rule in parse_rules(rules_for(car.vehicle))] == [
        ("acceleration < -0.4 g", 7.5)
    ]
    assert_accessible(page)
    page.get_by_role("link", name="<b>Hard</b> braking").click()
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("These cars cut no clips.")).to_be_visible()

    for run in cut(3, 9, 15):
        car.upload(run)
    page.get_by_role("link", name="Review clips").click()
    expect(page.get_by_role("listitem")).to_have_count(3)
    expect(page.get_by_role("button", name="Accept")).to_be_disabled()
    assert_accessible(page)
    page.get_by_label("Tick clip").first.check()
    page.get_by_role("button", name="Reject").click()
    expect(page.get_by_text("Rejected 1 clip.")).to_be_visible()
    page.get_by_label("Tick all 2").check()
    page.get_by_role("button", name="Accept").click()
    expect(page.get_by_text("No clip awaits review")).to_be_visible()
    reviews = Run.objects.order_by("start_ns").values_list("review", flat=True)
    assert list(reviews) == ["pending", "accepted", "accepted", "rejected"]


def test_a_groups_card_shows_its_rules_and_their_clips_to_a_reviewer(car, cut, reviewer):
    car.vehicle.group = group = Group.objects.create(name="North")
    car.vehicle.save()
    for owner, name in ((group, "takeover"), (None, "elsewhere")):
        services.create_rule(group=owner, fields={"name": name, "trigger": "takeover"}, by=None)
    car.declare(cut(3)[1].header)
    card = Template("{% load captures %}{% group_captures group %}").render(Context({"group": group, "user": reviewer}))
    assert ["1 to review" in card, "elsewhere" in card, "Add a rule" in card] == [True, False, False]


def test_the_queue_takes_as_many_queries_for_many_clips_as_for_one(
    car, cut, client, reviewer, django_assert_num_queries, django_assert_max_num_queries
):
    _, first, *others = cut(3, 9, 15)
    car.declare(first.header)
    client.force_login(reviewer)
    with django_assert_max_num_queries(12) as queries:
        client.get("/clips/")
    count = len(queries)
    for clip in others:
        car.declare(clip.header)
    with django_assert_num_queries(count):
        assert client.get("/clips/?vehicle=nonsense&page=9").content.count(b'name="run"') == 3
