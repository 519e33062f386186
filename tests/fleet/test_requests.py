import pytest

from fleet.vehicles.services import add_vehicle, enrol
from vehiclelogger.runs.manifest import MAX_FILES, Manifest, SealedFile, segment_path

pytestmark = pytest.mark.django_db


def post(client, path, body, **options):
    return client.post(f"/api/car/{path}", body, content_type="application/json", **options)


def test_pages_need_a_login(client):
    assert client.get("/rollouts/").url.endswith("?next=/rollouts/")


def test_pages_load_only_from_the_platform_its_store_and_the_chosen_tiles(services, admin_client, settings):
    settings.MAP_TILE_URL = "https://{s}.tiles.example/{z}/{x}/{y}.png?key=secret"
    policy = admin_client.get("/rollouts/")["Content-Security-Policy"].split("; ")
    assert policy[:3] == [
        "default-src 'self'",
        "img-src 'self' data: https://*.tiles.example",
        f"media-src 'self' {services.store.endpoint_url}",
    ]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({"code": "wrong", "logger_version": "1"}, 400, "code is wrong"),
        ({"code": "wrong"}, 422, "(logger_version: Field required)"),
        ("{", 400, "Cannot parse"),
    ],
)
def test_a_refusal_is_one_line(client, body, status, cause):
    response = post(client, "enrol", body)
    assert response.status_code == status
    assert cause in response.json()["detail"]


def test_an_oversized_request_is_refused_by_its_limit(client, settings):
    _, token = enrol(code=add_vehicle(name="alpha")[1], logger_version="1")
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 100
    response = post(client, "report", " " * 101, headers={"Authorization": f"Bearer {token}"})
    assert (response.status_code, "100 bytes" in response.json()["detail"]) == (413, True)


def test_the_limit_admits_the_longest_run(settings):
    streams = {f"stream-{number}": 10**6 for number in range(20)}
    file = SealedFile(
        path=segment_path(0, "signals"), sha256="0" * 64, size=2**32, start_ns=2**61, end_ns=2**61, streams=streams
    )
    size = len(Manifest().model_dump_json()) + MAX_FILES * len(file.model_dump_json())
    assert size < settings.DATA_UPLOAD_MAX_MEMORY_SIZE
