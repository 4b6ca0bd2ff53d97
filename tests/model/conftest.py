"""On the host these tests share the lab's hosts, and each has an adapter model of its own."""

import os

import pytest
from cluster import hosts
from cluster.model import make_nodes

from support.paths import IN_GUEST


def pytest_configure(config):
    """Before the workers start, so that they inherit the namespaces."""
    if config.getoption("stage") == "host" and "RDMASCOPE_LAB_FABRIC" not in os.environ:
        hosts.enter()
        make_nodes()


@pytest.fixture(autouse=True)
def on_the_model(request):
    if not IN_GUEST:
        request.getfixturevalue("model")
