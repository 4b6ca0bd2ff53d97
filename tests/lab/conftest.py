"""These tests reconfigure the network, so they must never run on a real host."""

import pytest

from support.paths import IN_GUEST


def pytest_runtest_setup(item):
    if IN_GUEST == bool(item.get_closest_marker("boots")):
        pytest.skip("runs on the host" if IN_GUEST else "runs in the guest: use lab/test")
