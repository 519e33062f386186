import subprocess

import pytest

from pipelines.datasets.version import DatasetVersion
from pipelines.params import Params
from pipelines.repository import Checkout, code_version
from vehiclelogger import __version__
from vehiclelogger.errors import FleetloopError


@pytest.fixture
def commit(services, tmp_path_factory):
    def commit(name, parent=None):
        checkout = Checkout(tmp_path_factory.mktemp("host"), services.store)
        checkout.open(parent)
        checkout.write(DatasetVersion(name=name, runs=()), Params.load())
        return checkout, checkout.commit(name)

    return commit


def git(checkout, *arguments):
    command = ["git", *arguments]
    return subprocess.check_output(command, cwd=checkout.folder, env=checkout.environment(), text=True)


def test_hosts_that_share_only_the_store_continue_one_history(commit):
    _, first = commit("first")
    _, second = commit("second", first)
    commit("a late attempt", first)
    checkout, third = commit("third", second)
    assert git(checkout, "log", "--format=%H").split() == [third, second, first]


def test_a_lost_history_is_named(commit):
    with pytest.raises(FleetloopError, match=r"datasets/git/0{40}\.bundle, is not in the bucket"):
        commit("second", "0" * 40)


def test_the_users_git_set_up_has_no_say(commit, tmp_path, monkeypatch):
    (tmp_path / ".gitconfig").write_text("[commit]\ngpgsign = true\n[user]\nname = Somebody\n")
    (tmp_path / "git").mkdir()
    (tmp_path / "git/ignore").write_text("*.json\n")
    for name in ("HOME", "XDG_CONFIG_HOME", "GIT_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    checkout, _ = commit("first")
    assert git(checkout, "log", "--format=%an").strip() == "Fleetloop"
    assert "dataset.json" in git(checkout, "ls-files").split()


def test_neither_the_keys_nor_the_stores_address_enter_the_repository(commit, services):
    checkout, _ = commit("first")
    history = git(checkout, "log", "--patch")
    assert f"s3://{services.store.bucket}/" in history
    for private in (services.store.access_key, services.store.secret_key, services.store.endpoint_url):
        assert private not in history


def test_the_code_version_begins_with_the_release():
    assert code_version().partition("+")[0] == __version__
