import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from pipelines.datasets.files import FromStore
from pipelines.datasets.version import DATASET_FILE
from pipelines.outputs import FAILURE, PARAMS_FILE, Failure
from pipelines.params import Params
from pipelines.stages import run_stage
from pipelines.store import StoreOutageError
from tests.support.datasets import dataset_of
from tests.support.runs import make_run
from vehiclelogger.errors import FleetloopError


@pytest.fixture(params=["cannot be asked for erased runs", "cannot be fetched"])
def fault_at(request, tmp_path, monkeypatch):
    """The store fails at a stage's first question, or only when a file is fetched."""
    if request.param == "cannot be fetched":
        monkeypatch.setattr("pipelines.stages.refuse_erased", lambda *_: None)
    run = make_run(tmp_path / "run", seconds=1)
    (tmp_path / DATASET_FILE).write_text(dataset_of(run, train=(0, 1)).model_dump_json())
    (tmp_path / PARAMS_FILE).write_text(Params.load().to_yaml())
    settings = {"S3_BUCKET": "b", "AWS_ACCESS_KEY_ID": "k", "AWS_SECRET_ACCESS_KEY": "s", "AWS_MAX_ATTEMPTS": "1"}
    for name, value in (settings | {"FLEETLOOP_HOME": str(tmp_path), "no_proxy": "*"}).items():
        monkeypatch.setenv(name, value)

    def fault_at(port):
        monkeypatch.setenv("S3_ENDPOINT_URL", f"http://127.0.0.1:{port}")
        with pytest.raises(FleetloopError, match=request.param) as raised:
            run_stage("prepare", tmp_path)
        assert Failure.model_validate_json((tmp_path / FAILURE).read_text()).outage == (raised.type is StoreOutageError)
        return raised.type

    return fault_at


def test_a_store_that_does_not_listen_is_an_outage(fault_at):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert fault_at(deaf.getsockname()[1]) is StoreOutageError


@pytest.mark.parametrize(("status", "fault"), [(503, StoreOutageError), (403, FleetloopError), (404, FleetloopError)])
def test_overload_is_an_outage_and_a_refusal_is_not(fault_at, status, fault):
    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(status)

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        assert fault_at(server.server_port) is fault


def test_a_pulled_file_that_has_changed_is_refused(tmp_path):
    run = make_run(tmp_path / "made", seconds=1)
    file, pulled = run.files()[0], tmp_path / "runs" / str(run.manifest.id)
    pulled.parent.mkdir()
    (tmp_path / "made").rename(pulled)
    FromStore(tmp_path)(run.manifest.id, file).write_bytes(b"other")
    with pytest.raises(FleetloopError, match="changed since it was pulled"):
        FromStore(tmp_path)(run.manifest.id, file)
