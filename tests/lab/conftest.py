"""Fixtures of the tests that run inside the guest."""

import os
from pathlib import Path

import pytest

from support import process
from support.network import Network
from support.paths import HOSTS, IN_GUEST


def pytest_runtest_setup(item):
    # These tests reconfigure the network, so they must never run on a real host.
    if IN_GUEST == bool(item.get_closest_marker("boots")):
        pytest.skip("runs on the host" if IN_GUEST else "runs in the guest: use lab/test")
    if item.get_closest_marker("newest") and HOSTS == 1:
        pytest.skip("needs the 7.x guest with several hosts: use lab/test")


@pytest.fixture
def network():
    """Changes the guest's network, and restores it after the test."""
    changes = Network()
    yield changes
    process.clean_up()  # Deleting a device waits for its users.
    changes.restore()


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
            if driver.stem != "rxe":
                driver.unlink()
