"""A car in a network from which only the platform's one HTTPS address can be reached."""

import socket
import ssl
import subprocess
from contextlib import contextmanager
from pathlib import Path
from string import Template

import httpx

from tests.support.bundles import make_bundle
from tests.support.car import Logger
from tests.support.machine import require
from tests.support.netns import Namespace
from tests.support.platform import Platform
from tests.support.runs import make_run
from tests.support.waiting import wait_for

HOST, PORT = "10.77.0.1", 8443
URL = f"https://{HOST}:{PORT}"

APPROVE_BUNDLE = """
from pathlib import Path
from fleet.storage import s3, store
from fleet.training.services import approve_model
from vehiclelogger.files import sha256_of
path = Path({path!r})
s3().upload_file(str(path), store().bucket, "models/test")
dataset = Dataset.objects.create(name="test", rig=Run.objects.get().rig)
facts = dict(bundle_key="models/test", bundle_sha256=sha256_of(path), bundle_size=path.stat().st_size)
approve_model(model=TrainedModel.objects.create(dataset=dataset, gate_passed=True, **facts), by=User.objects.get())
"""


def certificates(folder):
    """A private authority, and the server's certificate from it."""

    def issue(name, *options):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
        command = ["openssl", "req", "-x509", *key, "-subj", f"/CN={name}", "-out", f"{name}.pem", *options]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    issue("ca", "-addext", "keyUsage=keyCertSign")
    issue(
        "server",
        "-CA",
        "ca.pem",
        "-CAkey",
        "ca.key",
        "-addext",
        f"subjectAltName=IP:{HOST}",
        "-addext",
        "basicConstraints=CA:FALSE",
    )
    return folder / "ca.pem"


def listens(host, port):
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


@contextmanager
def proxy(platform, folder):
    site = Template((Path(__file__).parents[2] / "infra/nginx.conf").read_text()).safe_substitute(
        LISTEN=f"{HOST}:{PORT}",
        CERTIFICATE=folder / "server.pem",
        CERTIFICATE_KEY=folder / "server.key",
        WEB=platform.url,
        STORE=platform.told("Store:"),
    )
    main = f"daemon off; master_process off; error_log stderr; pid {folder}/pid; events {{}}"
    (folder / "nginx.conf").write_text(f"{main} http {{ access_log off;\n{site}}}")
    with subprocess.Popen(["nginx", "-c", folder / "nginx.conf"]) as nginx:
        try:
            wait_for(lambda: listens(HOST, PORT))
            yield
        finally:
            nginx.terminate()


def test_enrolment_uploads_and_bundles_need_one_address_and_its_private_authority(tmp_path):
    require("nginx", "openssl")
    ca, platform = certificates(tmp_path), Platform(tmp_path / "platform", FLEETLOOP_URL=URL)
    make_run(tmp_path / "run")
    make_bundle(tmp_path / "model.bundle")
    with Namespace() as depot, Namespace() as road:
        road.connect("wan", "lan", depot)
        road.ip("address add 10.77.0.2/24 dev wan")
        depot.ip(f"address add {HOST}/24 dev lan")
        with depot.entered(), platform.serving(), proxy(platform, tmp_path):
            url, code = platform("vehicle", "add", "van").split()[-2:]
            car = Logger(tmp_path / "van")
            with road.entered():
                assert not listens(HOST, httpx.URL(platform.told("Store:")).port)
                assert "CERTIFICATE_VERIFY_FAILED" in car.attempt("enrol", url, code).stderr
                car("enrol", url, code, "--ca", ca)
                car("replay", "--fast", tmp_path / "run")
                assert car.status()["pending_files"] == 0
            platform("shell", "--command", APPROVE_BUNDLE.format(path=str(tmp_path / "model.bundle")))
            with road.entered(), httpx.Client(verify=ssl.create_default_context(cafile=ca), base_url=URL) as browser:
                car("sync")
                assert car.status()["model_version"] == 1
                assert browser.get("/fleetloop/models/test").status_code == 403
                login = browser.get("/", follow_redirects=True)
                form = {"username": "admin", "password": platform.told("password")}
                form["csrfmiddlewaretoken"] = browser.cookies["fleetloop_csrf"]
                assert (
                    "Log out" in browser.post(login.url, data=form, headers={"Origin": URL}, follow_redirects=True).text
                )
