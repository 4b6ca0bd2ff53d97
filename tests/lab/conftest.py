"""Fixtures of the tests that run inside the guest."""

import os
from pathlib import Path

import pytest

from support import iwarp, process
from support.infiniband import Subnets, lay_rails, remove_rails
from support.network import Network
from support.paths import DRIVER, HOSTS, IN_GUEST, ON_IWARP


def pytest_runtest_setup(item):
    # These tests reconfigure the network, so they must never run on a real host.
    if IN_GUEST == bool(item.get_closest_marker("boots")):
        pytest.skip("runs on the host" if IN_GUEST else "runs in the guest: use lab/test")
    if item.get_closest_marker("newest") and HOSTS == 1:
        pytest.skip("needs the 7.x guest with several hosts: use lab/test")
    if item.get_closest_marker("iwarp") and not ON_IWARP:
        pytest.skip("needs Soft-iWARP: use lab/test")
    if ON_IWARP and (marker := item.get_closest_marker("not_on_iwarp")):
        pytest.skip(marker.args[0])


@pytest.fixture(autouse=True)
def skip_what_iwarp_lacks(request, monkeypatch):
    """iWARP's own tests ask for such things to see them refused."""
    if ON_IWARP and not request.node.get_closest_marker("iwarp"):
        monkeypatch.setattr(process, "before_start", iwarp.skip_if_lacking)


@pytest.fixture
def network():
    """Changes the guest's network, and restores it after the test."""
    changes = Network()
    yield changes
    process.clean_up()  # Deleting a device waits for its users.
    changes.restore()


@pytest.fixture(scope="module")
def rails():
    lay_rails()
    yield
    remove_rails()


@pytest.fixture
def infiniband(rails):
    """The played InfiniBand hosts: one, or two under `newest`. Its tests need their own file."""
    return Subnets()


@pytest.fixture
def peer():
    """peer("rdma-core-53") is the directory that lab/peers installed. Mark the test `peers`."""
    def directory(name):
        path = Path(os.environ["RDMASCOPE_LAB_CACHE"]) / name
        if not (path / "installed").exists():
            pytest.skip(f"{name} is not installed: lab/peers needs micromamba")
        return path

    return directory


@pytest.fixture(scope="session", autouse=True)
def only_the_lab_s_provider():
    """Loading the other providers would take half of every short run. The host keeps its files."""
    if IN_GUEST:
        for driver in Path("/etc/libibverbs.d").glob("*.driver"):
            if driver.stem not in ("rxe", DRIVER):
                driver.unlink()
