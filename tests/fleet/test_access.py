"""Every address, tried by an outsider, by each role and by a vehicle."""

import tomllib
from pathlib import Path

import pytest
from django.db import transaction
from django.test import Client
from django.utils import timezone

from fleet.accounts.services import create_token
from fleet.captures.services import create_rule
from fleet.imports.services import start_import
from fleet.review.models import Annotation
from fleet.rollouts.notifying import add_channel
from fleet.rollouts.services import roll_out
from fleet.runs.importing import import_folder
from fleet.runs.models import Run
from fleet.training.datasets import dataset_for
from fleet.training.models import Job, TrainedModel, Version
from fleet.vehicles.groups import add_group
from fleet.vehicles.services import add_vehicle, enrol
from pipelines.outputs import GateReport
from tests.support.people import person
from tests.support.runs import make_run
from tests.support.urls import doors

ROLES = ("driver", "reviewer", "approver", "admin")
RULES = {
    name: who
    for who, names in tomllib.loads(Path(__file__).with_name("access.toml").read_text()).items()
    for name in names
}
DOORS = list(dict.fromkeys(doors()))
QUERY = {"q": "speed > 1 m/s", "name": "steering", "camera": "front", "at_s": 0, "start_s": 0, "end_s": 1}
SECRET = "Secret road"


@pytest.fixture
def things(db, services, settings, tmp_path):
    """One of everything that an address can name. The run is another driver's, from another car."""
    settings.HOME = tmp_path / "platform"
    vehicle, _ = add_vehicle(name="other car")
    make_run(tmp_path / "run", seconds=1, name=SECRET, driver="other")
    run, other = import_folder(folder=tmp_path / "run", vehicle=vehicle), person("admin", "other")
    dataset = dataset_for(run=run)
    version = Version.objects.create(dataset=dataset, commit="c" * 40)
    job = Job.objects.create(dataset=dataset, state="succeeded", due_at=timezone.now())
    facts = {"bundle_key": "models/absent", "bundle_sha256": "0" * 64, "bundle_size": 1, "decision": "approved"}
    report = GateReport(checks=()).model_dump_json()
    model = TrainedModel.objects.create(
        dataset=dataset, job=job, judged_on=version, trained_on=version, gate_passed=True, report=report, **facts
    )
    named = {
        "vehicle": vehicle,
        "run": run,
        "file": run.files.get(playable=True),
        "annotation": Annotation.objects.create(run=run, kind="note", text=SECRET),
        "person": other,
        "token": create_token(name="other", by=other)[0],
        "import": start_import(files=[("a.csv", 1)], by=other),
        "group": add_group(name="Depot", by=None),
        "rule": create_rule(group=None, fields={"name": "a", "trigger": "takeover"}, by=None),
        "dataset": dataset,
        "version": version,
        "job": job,
        "model": model,
        "rollout": roll_out(model=model),
        "channel": add_channel(address="http://127.0.0.1:9/hook", by=None),
    }
    others = {"version": 1, "number": 0, "name": "timestamp.json", "sha256": "0" * 64, "uidb64": "MQ", "token": "x"}
    return {f"{kind}_id": thing.pk for kind, thing in named.items()} | others | {"analyser": "absent"}


def bearer(token):
    return Client(headers={"Authorization": f"Bearer {token}"})


def logged_in(user):
    client = Client()
    client.force_login(user)
    return client


def knock(client, door, method, things):
    """The answer to a request with an empty body. Whatever it changes is undone."""
    cookies = client.cookies.copy()
    with transaction.atomic():
        body, kind = ("{}", "application/json") if " " in door.name else ("", "application/x-www-form-urlencoded")
        response = client.generic(method, door.path(things), body, kind, query_params=QUERY)
        response.seen = b"".join(response.streaming_content) if response.streaming else response.content
        transaction.set_rollback(True)
    client.cookies.update(cookies)
    return response


def is_refused(response):
    to_login = response.status_code == 302 and response.url.startswith("/login/?next=")
    return to_login or response.status_code in (401, 403)


def test_every_address_has_a_rule():
    assert {door.name for door in DOORS} == set(RULES)


@pytest.mark.parametrize("caller", ["outsider", "vehicle", *ROLES])
def test_each_caller_is_refused_exactly_where_the_rules_say(things, caller):
    if caller in ROLES:
        user = person(caller)
        by_login, by_token = logged_in(user), bearer(create_token(name="test", by=user)[1])
        allowed = {"anyone", *ROLES[: ROLES.index(caller) + 1]}
    else:
        token = enrol(code=add_vehicle(name="car")[1], logger_version="1")[1] if caller == "vehicle" else "unknown"
        by_login, by_token, allowed = Client(), bearer(token), {"anyone", caller}
    wrong = []
    for door in DOORS:
        rule, is_operation = RULES[door.name], " " in door.name
        # A token opens no page, and a login no operation of the cars.
        opens = {by_login: rule != "vehicle", by_token: is_operation or rule == "anyone"}
        for client, method in ((client, method) for client in opens for method in door.methods):
            if is_refused(knock(client, door, method, things)) == (rule in allowed and opens[client]):
                wrong.append(f"{door.name} by {method} and {'token' if client is by_token else 'login'}")
    assert wrong == []


def test_a_driver_learns_nothing_of_anothers_run(things, driver, tmp_path):
    make_run(tmp_path / "own", seconds=1, driver="Driver")
    own, client = things | {"run_id": import_folder(folder=tmp_path / "own").pk}, logged_in(driver)
    for door in (door for door in DOORS if RULES[door.name] == "driver" and "GET" in door.methods):
        theirs, ours = knock(client, door, "GET", things), knock(client, door, "GET", own)
        assert SECRET.encode() not in theirs.seen + ours.seen, door.name
        if "run_id" in door.parameters:
            # The second asks for the other's file under the driver's own run.
            # Their own may be refused only for what it lacks, as when it has not been analysed.
            own_answers = (404,) if "file_id" in door.parameters else (200, 400)
            assert (theirs.status_code, ours.status_code in own_answers) == (404, True), door.name
        else:
            assert str(things["run_id"]).encode() not in theirs.seen, door.name


def test_a_vehicle_reaches_nothing_of_anothers(things):
    client = bearer(enrol(code=add_vehicle(name="car")[1], logger_version="1")[1])
    header = Run.objects.get().header
    bodies = {"PUT": header.model_dump_json(), "POST": {"path": header.manifest.files[0].path}, "GET": None}
    named = [door for door in DOORS if RULES[door.name] == "vehicle" and {"run_id", "sha256"} & set(door.parameters)]
    answers = {
        door.name: getattr(client, method.lower())(door.path(things), bodies[method], content_type="application/json")
        for door in named
        for method in door.methods
    }
    assert len(answers) >= 4
    assert {name: answer.status_code for name, answer in answers.items() if answer.status_code not in (403, 404)} == {}
