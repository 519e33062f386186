import pytest

from fleet.accounts.access import NotAllowedError
from fleet.accounts.models import AuditEntry
from fleet.captures import services
from fleet.captures.models import CaptureRule
from fleet.captures.selectors import rules_for
from fleet.runs.models import Run
from fleet.runs.services import review_runs
from fleet.vehicles.models import Group, Vehicle
from fleet.vehicles.signals import orders_changed
from tests.support.scripted_car import header_of, revised
from vehiclelogger.capture.rules import MAX_RULES, parse_rules
from vehiclelogger.errors import FleetloopError

TAKEOVER = {"name": "takeover", "trigger": "takeover"}


def add(group=None, by=None, **fields):
    return services.create_rule(group=group, fields=TAKEOVER | fields, by=by)


def test_a_car_gets_the_rules_of_its_group_alone_and_is_told_of_each_change(admin):
    north = Group.objects.create(name="North")
    grouped, loose = Vehicle.objects.create(name="grouped", group=north), Vehicle.objects.create(name="loose")
    told = []

    def listen(vehicles, **_):
        told.extend(vehicle.name for vehicle in vehicles)

    orders_changed.connect(listen)
    rule = add(north, admin, before_s=9)
    assert rules_for(loose) is None
    add(name="braking", trigger="condition", condition=" Acceleration <  -0,4 g")
    services.change_rule(rule=rule, fields={"after_s": 7}, by=admin)
    assert [(each.name, each.before_s, each.after_s) for each in parse_rules(rules_for(grouped))] == [
        ("takeover", 9, 7)
    ]
    assert [each.condition for each in parse_rules(rules_for(loose))] == ["Acceleration < -0,4 g"]
    services.delete_rule(rule=rule, by=admin)
    assert (rules_for(grouped), told) == (None, ["grouped", "loose", "grouped", "grouped"])
    decisions = AuditEntry.objects.filter(by=admin).order_by("pk")
    assert [entry.action.split()[0] for entry in decisions] == ["added", "changed", "deleted"]
    assert "9 s before, 7 s after" in decisions[1].detail


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"name": " takeover "}, "named takeover already"),
        ({"name": "a\0"}, "printable"),
        ({"trigger": "sometimes"}, "trigger"),
        ({"before_s": 31}, "before_s"),
        ({"apart_s": "nan"}, "apart_s"),
        ({"trigger": "condition"}, "empty"),
        ({"trigger": "condition", "condition": "speed > 50"}, "needs a unit"),
        ({"trigger": "condition", "condition": "braek > 0.5"}, "recorded no braek"),
    ],
)
def test_a_wrong_rule_is_refused_with_its_cause(db, fields, cause):
    add()
    with pytest.raises(FleetloopError, match=cause):
        add(**{"name": "other"} | fields)
    assert CaptureRule.objects.count() == 1


def test_only_an_admin_sets_rules_and_no_more_than_a_car_takes(approver):
    with pytest.raises(NotAllowedError):
        add(by=approver)
    for number in range(MAX_RULES):
        add(name=f"rule {number}")
    with pytest.raises(FleetloopError, match="at most"):
        add()


def test_a_rule_accepts_its_own_whole_clips_unless_a_person_has_said_no(car, cut):
    source, first, second, third, fourth = cut(3, 9, 15, 21)

    def review_of(run):
        return Run.objects.get(pk=run.manifest.id).review

    add(Group.objects.create(name="Others"), accepts_clips=True)
    rule = add()
    car.upload(first)
    services.change_rule(rule=rule, fields={"accepts_clips": True}, by=None)
    car.declare(second.header)
    assert review_of(second) == "pending"
    car.upload(second)
    car.upload(source)
    assert [review_of(run) for run in (source, first, second)] == ["pending", "pending", "accepted"]
    assert AuditEntry.objects.get(action="accepted").detail == "By the capture rule takeover."

    car.declare(third.header)
    review_runs(runs=Run.objects.filter(pk=third.manifest.id), accept=False, by=None)
    car.upload(third)
    review_runs(runs=Run.objects.filter(pk=source.manifest.id), accept=False, by=None)
    car.upload(fourth)
    assert [review_of(third), review_of(fourth)] == ["rejected", "pending"]


def test_a_rule_leaves_a_bad_clip_to_a_person(car, cut):
    add(accepts_clips=True)
    clip = cut(3)[1]
    contents = {file.path: b"no video" if file.camera else clip.locate(file).read_bytes() for file in clip.files()}
    header = revised(clip.header, files=header_of(contents).manifest.files)
    car.declare(header)
    for path, content in contents.items():
        car.send(header, path, content)
    assert Run.objects.values_list("quality", "review").get() == ("bad", "pending")


def test_the_api_keeps_rules_and_decides_on_clips(car, cut, client, admin, driver):
    def call(method, path, status=200, **body):
        response = getattr(client, method)(f"/api/v1/{path}", body or None, content_type="application/json")
        assert response.status_code == status, response.content
        return response.json() if response.content else None

    client.force_login(admin)
    rule = call("post", "capture-rules", 201, **TAKEOVER, before_s=8)
    call("post", "capture-rules", 422, **TAKEOVER, befor_s=8)
    call("post", "capture-rules", 404, **TAKEOVER, group_id=99)
    assert call("put", f"capture-rules/{rule['id']}", **TAKEOVER, after_s=9) == rule | {"after_s": 9}
    assert call("get", "capture-rules")["items"] == [rule | {"after_s": 9, "before_s": 8, "group_id": None}]
    call("delete", f"capture-rules/{rule['id']}", 204)

    source, clip = cut(9)
    car.upload(source), car.upload(clip)
    (listed,) = call("get", "clips?review=pending&rule=takeover")["items"]
    assert (listed["source_id"], listed["start_ns"]) == (str(source.manifest.id), clip.header.start_ns)
    assert listed["size"] == sum(file.size for file in clip.manifest.files)
    assert call("get", "clips?review=accepted")["count"] == 0
    call("post", "runs/reviews", 204, run_ids=[listed["id"]], decision="accept")
    assert call("get", "clips?review=accepted")["count"] == 1

    client.force_login(driver)
    assert call("get", "clips")["count"] == 0
    call("post", "capture-rules", 403, **TAKEOVER)
