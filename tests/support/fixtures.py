"""The fixtures of the end-to-end tests."""

import os
from pathlib import Path

import pytest
from cluster.hosts import HOSTS as MODEL_HOSTS
from cluster.ports import Port

from . import adapters, infiniband as ib, iwarp, process, tool
from .network import Network
from .paths import DRIVER, IN_GUEST, LAB_CACHE, ON_IWARP


@pytest.fixture(autouse=True)
def no_leftovers():
    yield
    process.clean_up()


@pytest.fixture
def server():
    """A running `rdmascope serve`. For options or another host, make a tool.Server."""
    return tool.Server()


@pytest.fixture
def scratch():
    """Like tmp_path, but the ordinary user may write there too."""
    return process.scratch_directory()


@pytest.fixture
def peer():
    """peer("rdma-core-53") is the directory that lab/peers installed. Mark the test `peers`."""
    def directory(name):
        if not (LAB_CACHE / name / "installed").exists():
            pytest.skip(f"{name} is not installed: run lab/peers, which needs micromamba")
        return LAB_CACHE / name

    return directory


@pytest.fixture
def network():
    """Changes the guest's network, and restores it after the test."""
    assert IN_GUEST, "the model's hosts are shared: change a port, or mark the test `kernel`"
    changes = Network()
    yield changes
    process.clean_up()  # Deleting a device waits for its users.
    changes.restore()


@pytest.fixture
def model():
    """The adapter model, with a RoCE port on each host. The test fails on a violation."""
    with adapters.running([Port.roce(host + 1) for host in range(MODEL_HOSTS)]) as running:
        yield running


@pytest.fixture(scope="module")
def infiniband_addresses():
    with ib.addresses_for_the_cm():
        yield


@pytest.fixture
def infiniband(model, infiniband_addresses):
    """The model, with eight InfiniBand ports and a management port on hosts 1 and 2."""
    ib.cable_two_hosts(model)
    return model


@pytest.fixture(autouse=True)
def skip_what_iwarp_lacks(request, monkeypatch):
    """iWARP's own tests ask for such things to see them refused."""
    if ON_IWARP and not request.node.get_closest_marker("iwarp"):
        monkeypatch.setattr(process, "before_start", iwarp.skip_if_lacking)


@pytest.fixture(scope="session", autouse=True)
def only_the_lab_s_provider():
    """Loading the other providers would take half of every short run. The host keeps its files."""
    if IN_GUEST:
        for driver in Path("/etc/libibverbs.d").glob("*.driver"):
            if driver.stem not in ("rxe", DRIVER):
                os.unlink(driver)
